"""The choices besides the nodes, in a form that is saved with the scene."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from adaptreg.propagation.rules import Rule, format_rules, parse_rules


@dataclass(frozen=True)
class Options:
    device: str = "auto"
    stop_after: str = ""
    weights: str = ""
    """A safetensors file; empty for the shipped weights."""
    different_patients: bool = False
    rules: tuple[Rule, ...] = ()

    @property
    def weights_path(self) -> Path:
        """Windows puts quotes around a path that is copied."""
        return Path(self.weights.strip().strip('"')).expanduser().absolute()

    def as_text(self) -> str:
        return json.dumps({"format_version": 1, **asdict(self), "rules": format_rules(self.rules)})

    @classmethod
    def from_text(cls, text: str) -> Options:
        if not text:
            return cls()
        saved = json.loads(text)
        saved["rules"] = parse_rules(saved["rules"])
        return cls(**{field.name: saved[field.name] for field in fields(cls) if field.name in saved})
