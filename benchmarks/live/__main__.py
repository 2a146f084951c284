"""Runs each drop-in beside stock Ray on a live cluster, and rewrites its results in the docs.

Usage: python -m benchmarks.live [NAME...]

Each cluster runs in private namespaces, with only loopback and its own processes in sight.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.live._running import NAMESPACES
from tools._pages import ROOT, fill
from tools.specs import table

# For each benchmark, its drop-in and that one's page.
DROP_INS = {
    "scheduler": ("The scheduler's drop-in", "scheduler.md"),
    "coordinator": ("The coordinator's drop-in", "coordinator.md"),
    "capacity": ("`CapacityRouter`", "capacity.md"),
    "router": ("`DrainingRouter`", "probe.md"),
}
TIMEOUT_S = 600


def measure(name: str) -> list[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": folder, "PYTHONPATH": str(ROOT)}
        done = subprocess.run(
            [*NAMESPACES, sys.executable, "-m", f"benchmarks.live.{name}"],
            env=os.environ | settings,
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_S,
        )
        if done.returncode:
            sys.exit(f"{name} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
        return [json.loads(line) for line in Path(folder, "rows.jsonl").read_text().splitlines()]


def run(name: str) -> None:
    drop_in, page = DROP_INS[name]
    results = table(("Job", "Ours", "Ray", "Result"), measure(name))
    print(f"## {name}\n\n{results}", flush=True)
    for path, root in (("performance.md", ".."), (f"engine/{page}", "../..")):
        method = f"[method]({root}/benchmarks/live/{name}.py)"
        heading = f"{drop_in} beside stock Ray, on a live cluster on one machine ({method}):"
        fill(path, {f"live-{name}": f"{heading}\n\n{results}"})


def main(names: list[str]) -> None:
    if unknown := set(names) - DROP_INS.keys():
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(DROP_INS)}")
    for name in names or DROP_INS:
        run(name)


if __name__ == "__main__":
    main(sys.argv[1:])
