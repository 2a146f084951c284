"""How a live benchmark is isolated, and hands over its results past Ray's own output."""

import json
from pathlib import Path

NAMESPACES = [
    *("unshare", "-n", "-p", "-f", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && "$@"', "sh"),
]


def _write(*cells: str) -> None:
    with Path("rows.jsonl").open("a") as rows:
        print(json.dumps(cells), file=rows)


def report_time(job: str, ours_s: float, ray_s: float) -> None:
    _write(job, f"{ours_s:.1f} s", f"{ray_s:.1f} s", f"{ray_s / ours_s:.1f}x as fast")


def report_rate(job: str, ours: float, ray: float) -> None:
    result = f"{ours / ray:.2f}x as many" if ray else "Ray served none"
    _write(job, f"{ours:,.0f} a second", f"{ray:,.0f} a second", result)
