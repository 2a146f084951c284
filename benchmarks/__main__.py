"""Runs benchmarks, and rewrites their rows in docs/performance.md.

Usage: python -m benchmarks [NAME...]
"""

import importlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

from schedref.conformance.formats import files
from tools._pages import fill
from tools.specs import table

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def run(name: str) -> None:
    module = importlib.import_module(f"benchmarks.{name}")
    print(f"## {name}\n\n{(module.__doc__ or '').strip()}\n")
    label, ours = f"| [{name}](../benchmarks/{name}.py) |", []
    for row in module.rows():
        cells = f" {row.work} | {row.ours} | {row.peer} | {row.result} |"
        print(f"|{cells}", flush=True)
        ours += [label + cells] * row.is_published
    print(flush=True)
    others = [line for line in files.read_text(PAGE).splitlines() if line.startswith("| [")]
    lines = [line for line in others if not line.startswith(label)] + ours
    lines.sort(key=lambda line: line.partition("]")[0])
    head = table(("Benchmark", "Job", "Ours", "Peer", "Result"), ())
    fill(PAGE.name, {"jobs": head + "".join(f"{line}\n" for line in lines)})


def main(names: list[str]) -> None:
    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
    if len(names) == 1:
        run(names[0])
        return
    found = (
        module.name
        for module in pkgutil.iter_modules([str(Path(__file__).parent)])
        if not module.ispkg
    )
    # A process each, so that one benchmark's heap and patched clocks never touch the next.
    for name in names or [name for name in found if not name.startswith("_")]:
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
