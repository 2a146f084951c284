"""The file that `export` writes for a pool, as its user gets it."""

import subprocess
import sys
from pathlib import Path

import pytest

from schedref.conformance.exporting.export import export
from schedref.conformance.formats.trace import Step, Trace, read_trace, write_trace
from schedref.conformance.running.open import TargetSpec
from schedref.model.pool.messages import Ask, Calm, Cancel, Config, Pause, Refill, Release

LIBRARY = """
import asyncio

class Semaphore:
    def __init__(self, limit):
        self.free, self.line = limit, []

    async def acquire(self):
        while not self.free:
            self.line.append(waiter := asyncio.get_running_loop().create_future())
            await waiter
        self.free -= 1

    async def release(self):
        await asyncio.sleep(0)
        self.free += 1
        while self.line:
            if not (waiter := self.line.pop(0)).done():
                return waiter.set_result(None)
"""
FIXED = """
import asyncio

class Semaphore(asyncio.Semaphore):
    async def release(self):
        super().release()
"""
DESCRIPTION = """
from schedref.pools import Pool

class Mine(Pool):
    def create(self, limit):
        return Semaphore(limit)

    async def acquire(self, pool):
        await pool.acquire()

    async def release(self, pool, held):
        await pool.release()
"""
SUBCLASS = """
from schedref.conformance.adapters.pools.asyncio import Semaphore as Shipped

class Mine(Shipped):
    first_come = False

    def create(self, limit):
        slots = Semaphore(limit)
        return slots

    async def release(self, pool, held):
        await pool.release()
"""
# With this in front, schedref cannot be imported.
PYTEST = "import sys, pytest; sys.modules['schedref'] = None; sys.exit(pytest.main(sys.argv[1:]))"


STEPS = {
    "lost.json": (Ask("A"), Release("A", then=Pause(turns=1)), Cancel("A"), Refill()),
    "idle.json": (*map(Ask, "ABC"), Release("A", then=Pause(turns=2)), Cancel("B"), Calm()),
}


def write(name):
    steps = tuple(map(Step, STEPS[name]))
    write_trace(Path(name), Trace(component="pool", config=Config(), steps=steps))
    return name


def run_pytest():
    options = ["-q", "-W", "error", "-c", "/dev/null", "-p", "no:cacheprovider", "test_it.py"]
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", PYTEST, *options]
    return subprocess.run(command, capture_output=True, text=True, env=environment).stdout


@pytest.mark.parametrize("description", [DESCRIPTION, SUBCLASS], ids=["own", "subclass"])
@pytest.mark.parametrize("is_one_module", [False, True], ids=["copied", "imported"])
def test_two_bugs_share_a_file_that_stands_alone(schedref, description, is_one_module, monkeypatch):
    def install(library):
        Path("library.py").write_text(library)
        head = library if is_one_module else "from library import Semaphore"
        Path("mine.py").write_text(head + description)

    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    # A user's own options must not change what `export` makes of the result.
    monkeypatch.setenv("PYTEST_ADDOPTS", "--tb=short")
    install(LIBRARY)
    target, traces = ("--target", "mine:Mine"), [write(name) for name in STEPS]
    result = schedref("export", *traces, *target, "--to", "test_it.py")
    assert "test_no_lost_slot fails on" in result.output
    assert "test_no_idle_wait fails on" in result.output
    text = Path("test_it.py").read_text()
    assert text.count("def turn(") == 1
    assert ("import mine" in text) == is_one_module
    assert " 2 failed in " in f" {run_pytest().splitlines()[-1]}"
    install(FIXED)
    assert " 2 passed in " in f" {run_pytest().splitlines()[-1]}"


@pytest.mark.parametrize("is_one_module", [False, True], ids=["copied", "imported"])
@pytest.mark.parametrize("name", STEPS)
def test_a_semaphore_needs_at_most_60_lines(name, is_one_module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("library.py").write_text(LIBRARY)
    head = LIBRARY if is_one_module else "from library import Semaphore"
    Path("mine.py").write_text(head + DESCRIPTION)
    exported = export([read_trace(Path(write(name)))], TargetSpec("mine:Mine"))
    assert list(exported.is_broken.values()) == [True]
    assert len(exported.text.splitlines()) <= 60


def test_a_base_that_cannot_be_copied_is_named(schedref):
    Path("mine.py").write_text(
        LIBRARY
        + DESCRIPTION.replace(".pools import Pool", " import pools").replace("(P", "(pools.P")
    )
    result = schedref("export", write("lost.json"), "--target", "mine:Mine", "--to", "test_it.py")
    assert result.exit_code == 2
    assert "as in `from schedref.pools import Pool`" in result.output
    assert not Path("test_it.py").exists()
