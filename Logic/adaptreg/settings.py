"""What a user chooses about a registration. Light to import, so the command and the panel share it."""

from __future__ import annotations

from dataclasses import dataclass

from adaptreg.errors import InputError

METHODS = ("patchregnet", "diffeoswin")
DEVICES = ("auto", "cpu", "cuda", "mps")
STAGES = {
    "patchregnet": ("linear", "patches", "network", "refinement"),
    "diffeoswin": ("linear", "network", "refinement"),
}


@dataclass(frozen=True)
class Settings:
    method: str = "patchregnet"
    stop_after: str | None = None
    skip: tuple[str, ...] = ()
    """Stages to leave out, for ablations."""
    weights: str | None = None
    """A safetensors file; None means the shipped weights."""
    device: str = "auto"

    def __post_init__(self) -> None:
        _check_choice("method", self.method, METHODS)
        _check_choice("device", self.device, DEVICES)
        for stage in filter(None, (self.stop_after, *self.skip)):
            _check_choice(f"stage of {self.method}", stage, STAGES[self.method])

    @property
    def stages(self) -> list[str]:
        """The stages that will run, in order."""
        names = STAGES[self.method]
        return [name for name in names[: names.index(self.stop_after or names[-1]) + 1] if name not in self.skip]


def _check_choice(what: str, value: str, known: tuple[str, ...]) -> None:
    if value not in known:
        raise InputError(f"{value!r} is not a {what}; expected one of {', '.join(known)}")
