"""Files that may be gzipped."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from pathlib import Path

from adaptreg.errors import InputError

_CHUNK_BYTES = 1 << 21


def unpacked(path: Path) -> Iterator[bytes]:
    """The content, in chunks. Packing is told by content, as ITK does: browsers unpack a download and keep its name.

    The gzip module works in such small steps that it would wait for every other thread, and reading goes on while
    torch is imported.
    """
    with path.open("rb") as file:
        if not file.peek(3).startswith(b"\x1f\x8b\x08"):
            yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
            return
        data = b""
        while (data := data or file.read(_CHUNK_BYTES)).strip(b"\0"):
            member = zlib.decompressobj(wbits=31)
            while not member.eof:
                try:
                    chunk = member.decompress(data, _CHUNK_BYTES)
                except zlib.error:
                    data = chunk = b""
                if not (data or chunk):
                    raise InputError(f"{path}: the file is cut short or damaged")
                yield chunk
                data = member.unused_data if member.eof else member.unconsumed_tail or file.read(_CHUNK_BYTES)
