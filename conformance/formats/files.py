"""Reading users' files within limits, and writing ours atomically."""

import gzip
import io
import json
import math
import os
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, cast

from schedref.conformance.errors import InputError

FILE_BYTES_MAX = 64 * 2**20
STANDARD_INPUT = "-"
BLOCK = 2**16
GZIP_MAGIC = b"\x1f\x8b"
# In parsed JSON, the value of a key that stands twice. The codec refuses it, and knows its place.
REPEATED = object()


def read_bytes(path: Path, bytes_max: int = FILE_BYTES_MAX) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(bytes_max + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from error
    if len(content) > bytes_max:
        raise InputError(f"{path}: larger than the limit of {bytes_max // 2**20} MiB")
    return content


def read_text(path: Path, bytes_max: int = FILE_BYTES_MAX) -> str:
    try:
        return read_bytes(path, bytes_max).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save it as UTF-8") from error


def read_lines(
    source: Path | str,
    line_max: int,
    size_max: int,
    lines_max: float = math.inf,
    errors: str = "strict",
) -> Iterator[str]:
    """Of a file that may be gzipped, within limits of characters. An error does not name it."""
    count = size = 0
    with _streamed_text(source, errors) as text:
        if source != STANDARD_INPUT and Path(source).stat().st_size > size_max:
            raise InputError(f"larger than the limit of {size_max:,} bytes")
        while block := text.read(BLOCK) + text.readline(line_max):
            lines = block.removesuffix("\n").split("\n")
            count, size = count + len(lines), size + len(block)
            if len(lines[-1]) >= line_max:
                raise InputError(f"line {count}: longer than the limit of {line_max:,} characters")
            if size > size_max:
                raise InputError(f"larger than the limit of {size_max:,} characters")
            if count > lines_max:
                raise InputError(f"past the limit of {lines_max:,} lines")
            yield from lines


@contextmanager
def _streamed_text(source: Path | str, errors: str) -> Iterator[IO[str]]:
    is_piped = source == STANDARD_INPUT
    try:
        with nullcontext(sys.stdin.buffer) if is_piped else Path(source).open("rb") as file:
            buffered = io.BufferedReader(cast(io.RawIOBase, file))
            is_packed = buffered.peek(len(GZIP_MAGIC)).startswith(GZIP_MAGIC)
            content = gzip.GzipFile(fileobj=buffered) if is_packed else buffered
            yield io.TextIOWrapper(content, encoding="utf-8-sig", errors=errors)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip data is damaged or cut short: {error}") from error
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError("not UTF-8 text, plain or gzipped; save it as UTF-8") from error


def read_json(path: Path) -> Any:
    content = read_bytes(path)
    try:
        return json.loads(content, object_pairs_hook=_mark_repeated_keys)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}: line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}"
        ) from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply") from error
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error


def _mark_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        mapping[key] = REPEATED if key in mapping else value
    return mapping


def write_text(path: Path, text: str) -> None:
    content = text.encode("utf-8", "backslashreplace")
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device such as /dev/stdout must be written to, never replaced.
            path.write_bytes(content)
        else:
            _replace(path.resolve(), content)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from error


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".schedref-{os.getpid()}.draft")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: Path, *, is_folder: bool = False) -> None:
    """Fails now where a write would fail after a long search. It leaves nothing behind."""
    try:
        if path.exists() and not path.is_file() and not is_folder:
            return
        folder = path.resolve() if is_folder else path.resolve().parent
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        tempfile.NamedTemporaryFile(dir=nearest, prefix=".schedref-").close()
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from error


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")
