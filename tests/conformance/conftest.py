import shutil
import time
from pathlib import Path

import pytest

from schedref.conformance import registry, target
from schedref.conformance.wire import client

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def delay():
    return registry.component("delay")


@pytest.fixture
def adapters(tmp_path):
    """Writes the module `mine` into the test's folder, where it can build on the example."""
    shutil.copy(EXAMPLES / "adapter" / "my_delay.py", tmp_path)

    def write(source):
        imports = "import os, signal, sys, time\nfrom my_delay import Adapter\n"
        (tmp_path / "mine.py").write_text(imports + source)

    return write


@pytest.fixture
def impatient(monkeypatch):
    """Only for targets that would never answer: a busy machine then changes no result."""
    monkeypatch.setattr(target.Target, "timeout_seconds", 1.0)
    monkeypatch.setattr(target, "SHORT_TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(client, "STARTUP_SECONDS", 1.0)


@pytest.fixture
def places():
    """Lists every place inside a JSON value, as its holder and its key."""

    def inside(plain):
        if isinstance(plain, (dict, list)):
            for key in list(plain) if isinstance(plain, dict) else range(len(plain)):
                yield plain, key
                yield from inside(plain[key])

    return inside


@pytest.fixture
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return value

    return wait


@pytest.fixture
def all_gone(eventually):
    """Waits until no process is left of those whose ids stand in a file."""

    def is_running(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except (FileNotFoundError, ProcessLookupError):
            return False

    def wait(path):
        pids = path.read_text().split()
        assert pids
        return eventually(lambda: not any(map(is_running, pids)))

    return wait
