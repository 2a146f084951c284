"""A log's lines, from a file or standard input, plain or gzipped, in bounded memory."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from schedref.conformance.errors import InputError
from schedref.conformance.formats import files

STANDARD_INPUT = "-"
LOG_BYTES_MAX = 16 * 2**30
LINE_BYTES_MAX = 64 * 2**20
# Ray prints whole scale requests on one line. All that an audit needs stands at the start.
LINE_PREFIX = 4096
BLOCK = 2**16


def read_lines(log: str) -> Iterator[str]:
    is_piped = log == STANDARD_INPUT
    # An excerpt may be cut in the middle of a character.
    with files.streamed_text(sys.stdin.buffer if is_piped else Path(log), "replace") as text:
        if not is_piped and Path(log).stat().st_size > LOG_BYTES_MAX:
            raise _too_large()
        yield from _lines(text)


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
