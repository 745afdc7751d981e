"""How each structure is carried. The panel and the command share these files, so only the standard library is used."""

from __future__ import annotations

import graphlib
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from adaptreg.errors import InputError

ACTIONS = ("deform", "rigid", "skip", "rebuild")
OPERATIONS = ("union", "intersection", "difference")
FORMAT_VERSION = 1
MAX_MARGIN_MM = 100.0

_SUPPORT_KINDS = ("SUPPORT", "FIXATION")
# "Table" counts only at the start: the skull has an inner and an outer one.
_SUPPORT_NAMES = re.compile(
    r"couch|^(treatment|ct|mr)?[\W_]*table(?![a-z])|table[\W_]?top|head[\W_]?rest|fixation|immobili[sz]"
    r"|base[\W_]?plate|thermoplast|vac[\W_]?(bag|lo[ck])|(breast|wing|belly)[\W_]?board"
)


@dataclass(frozen=True)
class Rule:
    structure: str
    action: str = "deform"
    sources: tuple[str, ...] = ()
    """For `rebuild`: joined by the operation, and then grown by the margin. A difference is the first less the rest."""
    operation: str = "union"
    margin_mm: float = 0.0

    def __post_init__(self) -> None:
        sources = (self.sources,) if isinstance(self.sources, str) else self.sources
        if not isinstance(sources, list | tuple) or not all(isinstance(n, str) for n in (self.structure, *sources)):
            raise self._error("the structure and its sources must be names, in quotes")
        object.__setattr__(self, "sources", tuple(sources))
        for field, known in (("action", ACTIONS), ("operation", OPERATIONS)):
            if getattr(self, field) not in known:
                raise self._error(f"the {field} is {getattr(self, field)!r}; expected one of {', '.join(known)}")
        if not isinstance(self.margin_mm, int | float) or not abs(self.margin_mm) <= MAX_MARGIN_MM:
            raise self._error(f"margin_mm is {self.margin_mm!r}; expected a number within ±{MAX_MARGIN_MM:g}")
        if self.action == "rebuild" and not self.sources:
            raise self._error("a rebuild needs at least one source")

    def _error(self, cause: str) -> InputError:
        return InputError(f"the rule for {self.structure!r}: {cause}")


def name_key(name: str) -> str:
    """Names match whatever their case and spacing."""
    return " ".join(name.casefold().split())


def is_support(name: str, kind: str = "") -> bool:
    """Whether this is a couch or a fixation device."""
    return kind.upper().startswith(_SUPPORT_KINDS) or bool(_SUPPORT_NAMES.search(name_key(name)))


def rule_for(rules: Sequence[Rule], name: str, kind: str = "") -> Rule:
    """The rule with exactly this name, or else one that differs in case or spacing, or else the default."""
    key = name_key(name)
    alike = [rule for rule in rules if name_key(rule.structure) == key]
    rule = min(alike, key=lambda rule: rule.structure != name, default=Rule(name))
    return replace(rule, action="rigid") if rule.action == "deform" and is_support(name, kind) else rule


def check_rules(rules: Sequence[Rule], names: Sequence[str]) -> list[Rule]:
    """Refuses rules that cannot be followed for these structures. Returns the rebuilds, each after those it uses."""
    rebuilds = {name_key(rule.structure): rule for rule in rules if rule.action == "rebuild"}
    if len(rebuilds) < sum(rule.action == "rebuild" for rule in rules):
        raise InputError("two rules rebuild structures whose names differ only in case or spacing")
    keys = [name_key(name) for name in names]
    for rule in rebuilds.values():
        for source in rule.sources:
            count = keys.count(name_key(source))
            if count != 1 and name_key(source) not in rebuilds:
                cause = f"{count} structures have that name" if count else "no structure has that name"
                raise InputError(f"{rule.structure!r} is rebuilt from {source!r}, but {cause}")
    needs = {key: [name_key(source) for source in rule.sources] for key, rule in rebuilds.items()}
    try:
        return [rebuilds[key] for key in graphlib.TopologicalSorter(needs).static_order() if key in rebuilds]
    except graphlib.CycleError as error:
        circle = " from ".join(repr(rebuilds[key].structure) for key in reversed(error.args[1]))
        raise InputError(f"structures are rebuilt from each other in a circle: {circle}") from None


def parse_rules(text: str) -> tuple[Rule, ...]:
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: not valid JSON: {error.msg}") from None
    if not isinstance(content, dict) or not isinstance(content.get("rules"), list):
        raise InputError('expected {"format_version": 1, "rules": [...]}')
    if (version := content.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(f"format_version is {version!r}; this release reads {FORMAT_VERSION}")
    rules = tuple(_rule(entry) for entry in content["rules"])
    for rule in rules:
        if rule_for(rules, rule.structure) != rule_for([rule], rule.structure):
            raise InputError(f"{rule.structure!r} has two rules")
    return rules


def format_rules(rules: Sequence[Rule]) -> str:
    entries = [asdict(r) if r.action == "rebuild" else {"structure": r.structure, "action": r.action} for r in rules]
    return json.dumps({"format_version": FORMAT_VERSION, "rules": entries}, indent=1, ensure_ascii=False) + "\n"


def read_rules(path: Path | str) -> tuple[Rule, ...]:
    try:
        return parse_rules(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_rules(path: Path | str, rules: Sequence[Rule]) -> None:
    """The file that was there stays whole if this fails."""
    partial = Path(path).with_name(f".{Path(path).name}.partial")
    try:
        partial.write_text(format_rules(rules), encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _rule(entry: Any) -> Rule:
    if not isinstance(entry, dict) or not {"structure", "action"} <= set(entry):
        raise InputError(f'each rule needs a "structure" and an "action"; got {json.dumps(entry)[:80]}')
    if unknown := sorted(set(entry) - set(Rule.__dataclass_fields__)):
        raise InputError(f"the rule for {entry['structure']!r} has an unknown field, {unknown[0]!r}")
    rule = Rule(**entry)
    if rule.action != "rebuild" and (rule.sources or rule.margin_mm):
        raise InputError(f"the rule for {rule.structure!r} has sources or a margin, which only a rebuild takes")
    return rule
