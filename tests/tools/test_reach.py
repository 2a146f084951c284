from importlib import import_module
from pathlib import Path

import click
import pytest

COVERAGE = {
    "branches": 10,
    "unreached": [
        {"function": "Queue.take", "is_called": True, "missed": [[3, 4], [7, None]]},
        {"function": "Queue.unused", "is_called": False, "missed": [[9, 10], [9, None]]},
    ],
}


@pytest.fixture
def reach(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return import_module("tools.reach").reach


def test_only_what_is_ruled_out_leaves_the_share(reach):
    rulings = [{"reason": "dead", "branches": {"Queue.take": [[7, 0]], "Queue.unused": "all"}}]
    assert reach(COVERAGE, []).percent == 60
    assert reach(COVERAGE, rulings).cells() == ["10", "3", "6", "85%", "`take` (1)"]


@pytest.mark.parametrize("named", [[[1, 2]], [[3, 4], [3, 4]], "all"])
def test_a_branch_that_ran_or_is_named_twice_cannot_be_ruled_out(reach, named):
    with pytest.raises(click.ClickException, match="no such"):
        reach(COVERAGE, [{"reason": "dead", "branches": {"Queue.take": named}}])
