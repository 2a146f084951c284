"""Tells whether a target and its baseline really ran different code."""

from collections.abc import Mapping

from schedref.conformance.wire.lines import COMMAND, PYTHON, START_UP


def overlap(new: Mapping[str, str], old: Mapping[str, str], adapter: str) -> str:
    """Why the baseline can excuse nothing, or "". Only the adapter's package may serve both."""
    shared = {name: path for name, path in old.items() if new.get(name) == path}
    own = (COMMAND, PYTHON, START_UP, adapter.partition(":")[0].partition(".")[0])
    for name, path in shared.items():
        if name not in own and "site-packages" not in path and "dist-packages" not in path:
            return f"both sides ran {path}; install the old {name} in the baseline's environment"
    return "the baseline ran the very same code as the target" if old and shared == old else ""
