"""The folder for traces and pages, which earlier runs, other runs and people may write to too."""

import fcntl
import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, islice
from pathlib import Path

from schedref.conformance.errors import InputError
from schedref.conformance.formats import files

# A line for each file that we wrote: a digest of its content, and its name.
RECORD = ".schedref-written"


@contextmanager
def for_this_run(out: Path) -> Iterator[Path]:
    """`out` or, while another run is using it, a folder inside it."""
    # One byte of this file stands for each folder, so a run with nothing to write makes none.
    locks = Path(tempfile.gettempdir()) / f"schedref-{os.getuid()}.lock"
    try:
        descriptor = os.open(locks, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise InputError(f"{locks}: cannot write it: {error.strerror}") from error
    try:
        folders = (out / f"run-{number}" if number > 1 else out for number in count(1))
        yield next(folder for folder in folders if _lock(descriptor, folder))
    finally:
        os.close(descriptor)


def _lock(descriptor: int, folder: Path) -> bool:
    byte = int(_digest(os.fsencode(os.path.realpath(folder)))[:12], 16)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
    except (BlockingIOError, PermissionError):
        return False
    return True


def trace_paths(out: Path, law: str, wanted: int) -> list[Path]:
    """Numbered from 1, past any number under which somebody else has put a trace or a page."""
    record = _read_record(out) if wanted else {}
    paths = (out / f"{law}.{number}.json" for number in count(1))
    free = (
        path
        for path in paths
        if all(
            not os.path.lexists(one) or _is_ours(one, record)
            for one in (path, path.with_suffix(".html"))
        )
    )
    return list(islice(free, wanted))


def clear(out: Path, law: str) -> None:
    """Deletes the law's traces and pages from earlier runs, unless they have been changed."""
    record = _read_record(out)
    earlier = [name for name in record if re.fullmatch(rf"{re.escape(law)}\.\d+\.\w+", name)]
    for name in earlier:
        if _is_ours(out / name, record):
            try:
                (out / name).unlink()
            except OSError as error:
                raise InputError(f"{out / name}: cannot delete it: {error.strerror}") from error
        del record[name]
    if earlier:
        _write_record(out, record)


def write(path: Path, text: str) -> None:
    files.write_text(path, text)
    digest = _digest(files.read_bytes(path, path.stat().st_size))
    _write_record(path.parent, {**_read_record(path.parent), path.name: digest})


def _is_ours(path: Path, record: dict[str, str]) -> bool:
    if path.name in record and path.is_file() and not path.is_symlink():
        with suppress(OSError):
            return _digest(path.read_bytes()) == record[path.name]
    return False


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_record(out: Path) -> dict[str, str]:
    with suppress(InputError):
        lines = (line.partition("  ") for line in files.read_text(out / RECORD).splitlines())
        return {name: digest for digest, _, name in lines}
    return {}


def _write_record(out: Path, record: dict[str, str]) -> None:
    lines = (f"{digest}  {name}\n" for name, digest in sorted(record.items()))
    files.write_text(out / RECORD, "".join(lines))
