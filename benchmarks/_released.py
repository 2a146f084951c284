"""Runs a script on this tree and on the last release, which it takes from git."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks._measure import Row, published, speedup

RELEASE = "40e51fc"
ROOT = Path(__file__).parents[1]


def beside_release(script: str, repeats: int = 2) -> dict[str, tuple[float, float]]:
    """The script prints a JSON object of times. Each comes back as ours and the release's.

    The sides take turns, and the best run of each counts.
    """
    with tempfile.TemporaryDirectory() as folder:
        archive = ["git", "archive", "--prefix=schedref/", RELEASE]
        packed = subprocess.check_output(archive, cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=packed, check=True)
        runs = [[_run(script, path) for path in ("", folder)] for _ in range(repeats)]
    ours, theirs = zip(*runs, strict=True)
    return {
        name: (min(run[name] for run in ours), min(run[name] for run in theirs))
        for name in theirs[0]
    }


def component_rows(script: str, job: str, combine: Callable[[Sequence[float]], float]) -> list[Row]:
    """A row for each component, and one to publish for them all. `job` takes their number."""
    times = beside_release(script)
    ours, theirs = map(combine, zip(*times.values(), strict=True))
    whole = speedup(f"{job.format(len(times))}, beside commit {RELEASE}", ours, theirs)
    return [*(speedup(name, *pair) for name, pair in times.items()), published(whole)]


def _run(script: str, search_path: str) -> dict[str, float]:
    environment = {**os.environ, "PYTHONPATH": search_path, "PYTHONHASHSEED": "0"}
    output = subprocess.check_output([sys.executable, "-P", "-c", script], env=environment)
    times: dict[str, float] = json.loads(output)
    return times
