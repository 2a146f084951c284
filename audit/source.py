"""A log's lines, from a file or standard input, plain or gzipped, in bounded memory."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import IO, cast

from schedref.conformance.errors import InputError

STANDARD_INPUT = "-"
LOG_BYTES_MAX = 16 * 2**30
LINE_BYTES_MAX = 64 * 2**20
# Ray prints whole scale requests on one line. All that an audit needs stands at the start.
LINE_PREFIX = 4096
BLOCK = 2**16
GZIP_MAGIC = b"\x1f\x8b"


def read_lines(log: str) -> Iterator[str]:
    try:
        is_piped = log == STANDARD_INPUT
        if not is_piped and Path(log).stat().st_size > LOG_BYTES_MAX:
            raise _too_large()
        with nullcontext(sys.stdin.buffer) if is_piped else Path(log).open("rb") as file:
            yield from _lines(_text(file))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip data is damaged or cut short: {error}") from error
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from error


def _text(file: IO[bytes]) -> IO[str]:
    buffered = io.BufferedReader(cast(io.RawIOBase, file))
    is_packed = buffered.peek(len(GZIP_MAGIC)).startswith(GZIP_MAGIC)
    content = gzip.GzipFile(fileobj=buffered) if is_packed else buffered
    # An excerpt may be cut in the middle of a character.
    return io.TextIOWrapper(content, encoding="utf-8-sig", errors="replace")


def _lines(text: IO[str]) -> Iterator[str]:
    unfinished, unbroken, total = "", 0, 0
    while block := text.read(BLOCK):
        *finished, unfinished = (unfinished[:LINE_PREFIX] + block).split("\n")
        unbroken, total = 0 if finished else unbroken + len(block), total + len(block)
        if unbroken > LINE_BYTES_MAX:
            raise InputError(f"a line is longer than the limit of {LINE_BYTES_MAX // 2**20} MiB")
        if total > LOG_BYTES_MAX:
            raise _too_large()
        yield from [line[:LINE_PREFIX] for line in finished]
    if unfinished:
        yield unfinished[:LINE_PREFIX]


def _too_large() -> InputError:
    return InputError(f"larger than the limit of {LOG_BYTES_MAX // 2**30} GiB")
