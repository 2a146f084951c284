"""The names that a released manual shows are still there, with their parameters."""

import inspect
import pkgutil
import subprocess
from pathlib import Path

import pytest

ENTRIES = [entry for path in Path(__file__).parent.glob("*/names.txt") for entry in path.open()]
DROP_INS = (
    "coordinator:install_coordinator",
    "capacity:CapacityActor",
    "capacity:CapacityRouter",
    "router:DrainingRouter",
    "scheduler:install",
    "autoscaler",
)


def complaint(entry):
    """`entry` is `module:name` or `module:Class.name`, perhaps with its parameters."""
    place, _, parameters = entry.strip().partition("(")
    try:
        found = pkgutil.resolve_name(f"schedref.{place}")
    except (ImportError, AttributeError):
        return f"{place} is gone"
    names = [name for name in parameters.rstrip(")").split(",") if name]
    if names and [name for name in inspect.signature(found).parameters if name in names] != names:
        return f"{place} no longer takes {names}"
    return None


def test_every_documented_name_is_still_there():
    assert len(ENTRIES) > 100
    assert list(filter(None, map(complaint, ENTRIES))) == []


@pytest.mark.live
def test_the_drop_ins_keep_their_names(live_python):
    lines = (f"pkgutil.resolve_name('schedref.engine.ray.{place}')" for place in DROP_INS)
    subprocess.run([live_python, "-c", "\n".join(["import pkgutil", *lines])], check=True)
