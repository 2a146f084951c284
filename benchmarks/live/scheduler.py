"""How long a task waits for a new node, under Ray's autoscaler v2 with each scheduler.

Ray's fake cloud starts real nodes on this machine, and the autoscaler pauses for 1 s between
rounds. The first task meets an empty cluster. The second needs a node of another type, 5 s after
`request_resources` began to hold 3,999 small bundles. The 267 machines for those are only listed,
as if they still booted. Each scheduler gets its own cluster, and one try.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import ray
from ray.autoscaler.sdk import request_resources

from benchmarks.live import _fake_cloud
from benchmarks.live._running import NAMESPACES, report_time

HELD = 3999


def wait_for_node(node_type: str) -> float:
    started = time.monotonic()
    ray.get(ray.remote(resources={node_type: 1})(lambda: None).remote(), timeout=400)
    return time.monotonic() - started


def measure(scheduler: str) -> None:
    types = {name: {"CPU": 1, name: 1} for name in ("first", "second")}
    types[_fake_cloud.BOOTING] = {"slot": 15}
    with _fake_cloud.cluster(scheduler, types, idle_s=600):
        alone_s = wait_for_node("first")
        request_resources(bundles=[{"slot": 1}] * HELD)
        time.sleep(5)
        Path("waits.json").write_text(json.dumps([alone_s, wait_for_node("second")]))


def waits(scheduler: str) -> list[float]:
    """In namespaces of its own, which take the cluster's nodes with them."""
    Path(scheduler).mkdir()
    command = [*NAMESPACES, sys.executable, "-m", "benchmarks.live.scheduler", scheduler]
    subprocess.run(command, cwd=scheduler, check=True)
    return list(json.loads(Path(scheduler, "waits.json").read_text()))


if sys.argv[1:]:
    measure(sys.argv[1])
else:
    stock, ours = waits("ray"), waits("ours")
    report_time("A task gets a new node", ours[0], stock[0])
    report_time(f"The same, while 267 machines boot for {HELD:,} held requests", ours[1], stock[1])
