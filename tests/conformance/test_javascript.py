"""A capacity queue in another language, written from specs/ alone."""

import json
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.node

EXAMPLE = Path(__file__).parents[2] / "examples" / "javascript"
CHECK = ("check", "capacity", "--cases", 500, "--json", "report.json")


def laws_with(status, folder):
    results = json.loads((folder / "report.json").read_text())["results"]
    return {result["law"]: result for result in results if result["status"] == status}


def test_it_passes_every_law_of_a_bare_queue(schedref, tmp_path):
    done = schedref(*CHECK, "--strict", "--", "node", EXAMPLE / "adapter.js")
    assert done.exit_code == 0, done.output
    assert laws_with("inconclusive", tmp_path) == {}
    assert {each["reason"] for each in laws_with("skipped", tmp_path).values()} == {
        "needs router",
        "needs leases",
    }


@pytest.mark.parametrize(
    ("right", "wrong", "law", "steps_max"),
    [
        ("this.line.shift()", "this.line.pop()", "capacity.waiters-in-order", 4),
        ("tokens.size < limit", "tokens.size <= limit", "capacity.no-over-admission", 3),
    ],
)
def test_with_one_line_changed_it_fails_with_a_short_trace(
    schedref, tmp_path, right, wrong, law, steps_max
):
    source = (EXAMPLE / "queue.js").read_text()
    assert source.count(right) == 1
    (tmp_path / "queue.js").write_text(source.replace(right, wrong))
    shutil.copy(EXAMPLE / "adapter.js", tmp_path)
    done = schedref(*CHECK, "--no-scenarios", "--law", law, "--", "node", "adapter.js")
    assert done.exit_code == 1
    trace = tmp_path / laws_with("failed", tmp_path)[law]["traces"][0]
    assert len(json.loads(trace.read_text())["steps"]) <= steps_max
    assert schedref("replay", trace, "--", "node", "adapter.js").exit_code == 1
    assert schedref("replay", trace, "--", "node", EXAMPLE / "adapter.js").exit_code == 0
