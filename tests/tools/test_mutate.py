import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.matrix
def test_wrong_decisions_die_by_a_law_or_a_test(tmp_path):
    source = (ROOT / "engine" / "delay.py").read_bytes()
    options = ["engine/delay.py", "--cases", "30", "--json", tmp_path / "counts.json"]
    options += ["--tests", "tests/engine/test_delay.py"]
    done = subprocess.run(
        [sys.executable, "-m", "tools.mutate", "engine", *options, "--sample", "20"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    counts = json.loads((tmp_path / "counts.json").read_text())["all"]
    assert sum(counts.values()) == 20
    # No case of `delay` brings a bad current count, so only a test can kill a mutant of its check.
    assert counts.keys() == {"killed", "equivalent"} and done.returncode == 0, done.stdout
    assert "listed as equivalent" not in done.stdout
    assert (ROOT / "engine" / "delay.py").read_bytes() == source


def test_only_defaults_fields_and_checks_count_as_interface(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from tools.mutate.changes import mutants_of

    path = tmp_path / "sample.py"
    path.write_text(
        "class Sample:\n"
        "    size: int = 1\n"
        "    def take(self, count=2):\n"
        "        if count < 0:\n"
        "            raise ValueError('negative')\n"
        "        if count > self.size:\n"
        "            raise QueueFull()\n"
        "        self.size -= whole_number(count, 'count')\n"
    )
    lines = {(mutant.node.lineno, mutant.is_interface) for mutant in mutants_of(path)}
    assert lines == {(line, line <= 5) for line in range(2, 9)}
