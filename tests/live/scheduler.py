"""A cluster grows from no workers, runs its tasks and shrinks, with our scheduler."""

import os
import sys
import time
import urllib.request
from pathlib import Path

import ray
from ray.experimental.internal_kv import _internal_kv_get
from ray.util.placement_group import placement_group, remove_placement_group

sys.path.append(str(Path(__file__).parents[2]))
from benchmarks.live import _fake_cloud


def workers():
    return sum(node["Alive"] for node in ray.nodes()) - 1


def wait_for_workers(count):
    deadline = time.monotonic() + 120
    while workers() != count:
        assert time.monotonic() < deadline, f"{workers()} workers, not {count}"
        time.sleep(0.5)


@ray.remote(num_cpus=1)
def square(number):
    return number * number


def grow_and_shrink():
    assert workers() == 0
    assert ray.get([square.remote(number) for number in range(2)], timeout=120) == [0, 1]
    assert workers() >= 1

    group = placement_group([{"CPU": 1}] * 2, strategy="STRICT_SPREAD")
    assert group.wait(120)
    assert workers() == 2
    remove_placement_group(group)
    wait_for_workers(0)


def metrics():
    """From the address that Ray gives to Prometheus."""
    address = _internal_kv_get("AutoscalerMetricsAddress").decode()
    assert address.startswith(f"{_fake_cloud.HEAD_IP}:")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.addheaders = [("Authorization", f"Bearer {os.environ['RAY_AUTH_TOKEN']}")]
    return direct.open(f"http://{address}/metrics", timeout=60).read().decode()


with _fake_cloud.cluster("ours", {"small": {"CPU": 2}}, idle_s=12):
    grow_and_shrink()
    assert "autoscaler_cluster_resources{" in metrics()

log = Path("logs/monitor.log").read_text()
assert "The autoscaler uses schedref's scheduler." in log
assert "Ray's own scheduler" not in log and "Traceback" not in log
events = Path("logs/events/event_AUTOSCALER.log").read_text()
assert "Adding 1 node(s) of type small." in events and "of type small (idle)." in events
