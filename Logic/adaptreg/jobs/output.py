"""Output folders that get a whole result or nothing.

A hidden list in the folder names the files that are ours, so that a new result replaces all of the old one, and
nothing else.
"""

from __future__ import annotations

import contextlib
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from adaptreg.errors import InputError
from adaptreg.files.text import read_json, write_json

RECORD = ".adaptreg.json"
_STAGING_PREFIX = ".adaptreg-"
_FORMAT_VERSION = 1
_LAST_FILE = "report.json"


@contextlib.contextmanager
def output_folder(
    out: Path | str, overwrite: bool = False, inputs: Iterable[Path | None] = (), digest: str = ""
) -> Iterator[Path]:
    """A hidden folder to write in. Its files move into `out` if the block ends well; otherwise they go.

    `digest` stands for what was asked, and `recorded_digest` gives it back.
    """
    out, protected = Path(out), [path.resolve() for path in inputs if path]
    if out.resolve() in protected:
        raise InputError(f"{out}: this is also an input; choose another output folder")
    _check_free(out, _recorded_files(out), overwrite, protected)
    _check_free(out, [_LAST_FILE], overwrite, protected)
    created = [folder for folder in (out, *out.parents) if not folder.exists()]
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(_remove_if_empty, created)
        # Not mkdtemp: on Windows its owner-only rights would follow the files out, and lock colleagues out of them.
        staging = out / f"{_STAGING_PREFIX}{secrets.token_hex(4)}"
        try:
            staging.mkdir(parents=True)
        except OSError as error:
            cause = "it is a file" if out.is_file() else error.strerror
            raise InputError(f"{out}: cannot be the output folder: {cause}") from None
        cleanup.callback(shutil.rmtree, staging, ignore_errors=True)
        (staging / "new").mkdir()
        yield staging / "new"
        _publish(staging, out, overwrite, protected, digest)
    for left_by_killed_run in out.glob(f"{_STAGING_PREFIX}????????"):
        shutil.rmtree(left_by_killed_run, ignore_errors=True)


def recorded_digest(out: Path) -> str | None:
    return read_json(out / RECORD).get("digest") if (out / RECORD).is_file() else None


def _recorded_files(out: Path) -> list[str]:
    names = read_json(out / RECORD).get("files", []) if (out / RECORD).is_file() else []
    return [name for name in names if (out / name).resolve().is_relative_to(out.resolve())]


def _check_free(out: Path, names: Iterable[str], overwrite: bool, protected: Sequence[Path]) -> None:
    for path in (out / name for name in names):
        if not path.exists():
            continue
        if path.resolve() in protected or path.resolve().parent in protected:
            raise InputError(f"{path}: an input lies where the result would go; choose another output folder")
        if path.is_dir():
            raise InputError(f"{path}: a folder lies where the result would go; choose another output folder")
        if not overwrite:
            raise InputError(f"{out}: holds a result already ({path.name}); choose another folder, or use --overwrite")


def _publish(staging: Path, out: Path, overwrite: bool, protected: Sequence[Path], digest: str) -> None:
    """The report leaves first and arrives last, so a folder that has one is complete even after a kill."""
    new = staging / "new"
    names = sorted(path.relative_to(new).as_posix() for path in new.rglob("*") if path.is_file())
    replaced = sorted({*names, *_recorded_files(out)}, key=lambda name: name != _LAST_FILE)
    _check_free(out, replaced, overwrite, protected)
    write_json(new / RECORD, {"format_version": _FORMAT_VERSION, "digest": digest, "files": names})
    moves = [(out / name, staging / "old" / name) for name in (*replaced, RECORD) if (out / name).exists()]
    moves += [(new / name, out / name) for name in (RECORD, *sorted(names, key=lambda name: name == _LAST_FILE))]
    try:
        with contextlib.ExitStack() as undo:
            for source, target in moves:
                target.parent.mkdir(parents=True, exist_ok=True)
                source.replace(target)
                undo.callback(target.replace, source)
            undo.pop_all()
    finally:
        _remove_if_empty(sorted({(out / name).parent for name in replaced} - {out}, reverse=True))


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()
