"""Lines of text from a file of bytes."""

import io
from collections.abc import Iterator

import chardet

from laborlens.runtime.errors import UserError
from laborlens.runtime.sources import Source

MAX_LINE = 2**28
_SAMPLE = 2**24
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def lines(source: Source, encoding: str | None) -> Iterator[str]:
    """With their endings. Only \\n, \\r\\n and \\r end a line; U+2028 and its like are text."""
    if encoding is None:
        with source.open() as stream:
            sample = stream.read(_SAMPLE)
        encoding = chardet.detect(sample, max_bytes=_SAMPLE, include_encodings=_ENCODINGS)["encoding"]
    codec = "utf-8-sig" if encoding in (None, "ascii", "utf-8") else encoding
    with source.open() as stream:
        text = io.TextIOWrapper(stream, codec, newline="")
        try:
            while line := text.readline(MAX_LINE):
                if len(line) == MAX_LINE:
                    raise UserError(f"{source.name} has a line of over 256 MB. Save it with one record to a line.")
                yield line
        except UnicodeError:
            raise UserError(
                f"{source.name} is not {encoding or 'text'} throughout. Save it as UTF-8, or set read.encoding."
            ) from None
