"""What of a target's log is shown beside a story."""

import os
import re
from pathlib import Path

LINES_MAX = 40
_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):\n(?: .*\n)+.*", re.MULTILINE)
_FRAME = re.compile(r'^  File "(.*)", line .*\n(?:    .*\n)*', re.MULTILINE)
_PACKAGE = f"{Path(__file__).parents[2]}{os.sep}"
# These only pass a command on.
_CALLERS = (
    "wire/server.py",
    "wire/bridge.py",
    "wire/lines.py",
    "running/watchdog.py",
    "harness/virtual_loop.py",
    *(f"harness/{name}.py" for name in ("described", "calls", "workqueue", "balancer", "scaler")),
)


def excerpt(log: str, *, has_crashed: bool) -> str:
    """Python's tracebacks or, after a crash in any language, the end of the log."""
    text = "\n".join(dict.fromkeys(_TRACEBACK.findall(log))) or (log if has_crashed else "")
    return "\n".join(_FRAME.sub(_shortened, text).strip().splitlines()[-LINES_MAX:])


def short_path(path: str) -> str:
    """Without this machine's folders, so that a trace can be shared."""
    short = re.split(r"/(?:site-packages|dist-packages|lib/python[\d.]+)(?=/)", path)[-1]
    if short == path:
        return path.removeprefix(f"{Path.cwd()}{os.sep}").removeprefix(_PACKAGE)
    return short.lstrip("/")


def _shortened(frame: re.Match[str]) -> str:
    path = frame[1]
    if path.startswith(_PACKAGE) and path.endswith(_CALLERS):
        return ""
    return frame[0].replace(path, short_path(path), 1)
