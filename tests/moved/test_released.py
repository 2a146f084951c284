"""Each folder here is a released commit: its public names, and files that it stored."""

import inspect
import json
import subprocess
import sys
from contextlib import closing
from importlib import import_module
from pathlib import Path

import attrs
import pytest

from schedref.conformance import registry
from schedref.conformance.formats import known_failing
from schedref.conformance.formats.trace import read_trace, write_trace
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.replay import replay

HERE = Path(__file__).parent
MODULES = [line.split() for path in HERE.glob("*/names.txt") for line in path.open()]
TRACES = sorted(HERE.glob("*/traces/*.json"))
# These import Ray itself.
NEEDS_RAY = ("schedref.engine.ray.",)


def complaint(module, entry):
    """`entry` is `name`, `Class.name`, or either with its parameters."""
    path, _, parameters = entry.partition("(")
    found = module
    for name in path.split("."):
        if not hasattr(found, name) and attrs.has(found) and name in attrs.fields_dict(found):
            return None
        found = getattr(found, name, complaint)
    if found is complaint:
        return f"{path} is gone"
    if names := [name for name in parameters.rstrip(")").split(",") if name]:
        present = [name for name in inspect.signature(found).parameters if name in names]
        if present != names:
            return f"{path} no longer takes {names}"
    return None


def test_every_public_name_is_still_there():
    complaints = [
        f"{path}: {found}"
        for path, *entries in MODULES
        if not path.startswith(NEEDS_RAY)
        for entry in entries or ["__name__"]
        if (found := complaint(import_module(path), entry))
    ]
    assert len(MODULES) > 300
    assert not complaints, "\n".join(complaints)


@pytest.mark.live
def test_the_drop_ins_keep_their_names(live_python):
    source = "".join(
        f"import {path}\n" + "".join(f"{path}.{entry.partition('(')[0]}\n" for entry in entries)
        for path, *entries in MODULES
        if path.startswith(NEEDS_RAY)
    )
    assert "DrainingRouter" in source
    subprocess.run([live_python, "-c", source], check=True)


def test_an_old_path_gives_the_same_module_in_a_new_process():
    source = (
        "from schedref.conformance.spread.batches import Job as old\n"
        "from schedref.conformance import codec\n"
        "from schedref.conformance.checking.workers.batches import Job\n"
        "assert old is Job and codec.__name__ == 'schedref.conformance.formats.codec'"
    )
    subprocess.run([sys.executable, "-c", source], check=True)


def test_what_never_existed_is_not_found():
    with pytest.raises(ModuleNotFoundError):
        import_module("schedref.conformance.spread.nothing")
    assert not hasattr(import_module("schedref.conformance.components.delay.faults"), "nothing")


@pytest.mark.parametrize("path", TRACES, ids=lambda path: path.stem)
def test_a_stored_trace_opens_whole_and_replays(path, tmp_path, schedref):
    trace = read_trace(path)
    write_trace(tmp_path / "again.json", trace)
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(path.read_text())
    assert schedref("show", path).exit_code == 0

    component = registry.component(trace.component)
    is_planted = trace.target.startswith("fault:")
    spec = TargetSpec(trace.target if is_planted else "engine")
    with closing(open_target(component, spec)) as target:
        verdict = replay(component, target, trace, strict=False)[0].verdict
    assert (verdict and verdict.law) == (trace.verdict.law if is_planted else None)


def test_a_stored_list_of_known_failures_opens():
    assert known_failing.read(HERE / "40e51fc" / "known-failing.txt") == {"delay.responds"}
