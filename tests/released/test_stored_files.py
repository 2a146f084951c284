"""Each folder here is a released commit: files that it stored."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from schedref.conformance import registry
from schedref.conformance.formats import known_failing
from schedref.conformance.formats.trace import read_trace, write_trace
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.replay import replay

HERE = Path(__file__).parent
TRACES = sorted(HERE.glob("*/traces/*.json"))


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
