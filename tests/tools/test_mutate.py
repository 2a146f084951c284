import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_wrong_decisions_die_and_what_no_law_sees_is_listed(tmp_path):
    source = (ROOT / "engine" / "delay.py").read_bytes()
    options = ["engine/delay.py", "--cases", "30", "--json", tmp_path / "counts.json"]
    done = subprocess.run(
        [sys.executable, "-m", "tools.mutate", "engine", *options, "--sample", "15"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    counts = json.loads((tmp_path / "counts.json").read_text())["all"]
    assert sum(counts.values()) == 15
    assert min(counts["killed"], counts["equivalent"]) > 0
    # No case of `delay` brings a bad current count, so only the check for one can survive.
    [check] = [n for n, line in enumerate(source.splitlines(), 1) if b"current < 0" in line]
    survivors = done.stdout.count(f"engine/delay.py:{check}: survived (interface): ")
    assert survivors == counts.get("survived", 0)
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
