"""The tests in tests/engine, and the lines that each of them runs."""

import os
import signal
import time
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import NamedTuple

import pytest

from schedref.conformance.errors import CannotJudge
from tools._pages import ROOT
from tools.mutate.suite import CASE_CPU_SECONDS_MAX, Line, watching

OPTIONS = "-x", "-p", "no:terminal", "-p", "no:cacheprovider", "--assert=plain"
# These run in other processes, which have no mutant, or repeat the conformance suite.
LEFT_OUT = "not test_package and not test_cancellation and not conformance_suite"
# A test that sleeps this much longer than it should hangs.
WALL_SECONDS_MAX = 20


class Test(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    name: str
    lines: set[Line]


def recorded(place: Path, paths: list[Path]) -> list[Test]:
    """Quickest first."""
    os.environ.pop("PYTEST_ADDOPTS", None)
    tests = []

    class Recorder:
        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
            cpu, wall = time.process_time(), time.monotonic()
            with watching(paths) as lines:
                result = yield
            tests.append(
                Test(time.process_time() - cpu, time.monotonic() - wall, item.nodeid, lines)
            )
            return result

    if pytest.main([*OPTIONS, "-k", LEFT_OUT, str(place)], [Recorder()]):
        raise CannotJudge(f"the engine fails unmutated: {tests[-1].name if tests else 'pytest'}")
    return sorted(test for test in tests if test.lines)


def any_fails(tests: Iterable[Test]) -> bool:
    """For a forked process, which is ended outright if a test spins or hangs."""
    by_name = {test.name: test for test in tests}

    class Chooser:
        @pytest.hookimpl(trylast=True)
        def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
            collected = {item.nodeid: item for item in items}
            items[:] = [collected[name] for name in by_name if name in collected]

        def pytest_runtest_setup(self, item: pytest.Item) -> None:
            test = by_name[item.nodeid]
            signal.setitimer(signal.ITIMER_PROF, CASE_CPU_SECONDS_MAX + 3 * test.cpu_seconds)
            signal.setitimer(signal.ITIMER_REAL, WALL_SECONDS_MAX + 10 * test.wall_seconds)

    files = sorted({str(ROOT / name.partition("::")[0]) for name in by_name})
    signal.setitimer(signal.ITIMER_PROF, 3 * CASE_CPU_SECONDS_MAX)
    return bool(files and pytest.main([*OPTIONS, *files], [Chooser()]))
