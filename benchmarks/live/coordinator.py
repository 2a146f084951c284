"""Ray Data jobs that share two nodes of two CPUs, under Ray's coordinator and under ours.

Three datasets run at once, each of 20 tasks that sleep for 0.1 s. After one round that warms the
workers up, the coordinators take turns for three rounds each. The median counts.
"""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ray
from ray.cluster_utils import Cluster
from ray.data._internal.cluster_autoscaler import get_or_create_autoscaling_coordinator

from benchmarks.live._running import report_time
from schedref.engine.ray.coordinator import install_coordinator

DATASETS, TASKS, ROUNDS = 3, 20, 3


def slowly(batch: Any) -> Any:
    time.sleep(0.1)
    return batch


def dataset(_: int) -> int:
    blocks = ray.data.range(TASKS, override_num_blocks=TASKS)
    return len(blocks.map_batches(slowly, batch_size=None).take_all())


def seconds_under(coordinator: Any) -> float:
    ray.get(coordinator.__ray_ready__.remote())
    started = time.monotonic()
    with ThreadPoolExecutor(DATASETS) as threads:
        assert list(threads.map(dataset, range(DATASETS))) == [TASKS] * DATASETS
    elapsed_s = time.monotonic() - started
    ray.kill(coordinator)
    return elapsed_s


cluster = Cluster()
node = {"num_cpus": 2, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
cluster.add_node(include_dashboard=False, **node)
cluster.add_node(**node)
ray.init(address=cluster.address, _node_ip_address="127.0.0.1", log_to_driver=False)
seconds_under(get_or_create_autoscaling_coordinator())
rounds = [
    (seconds_under(install_coordinator()), seconds_under(get_or_create_autoscaling_coordinator()))
    for _ in range(ROUNDS)
]
ours_s, ray_s = map(statistics.median, zip(*rounds, strict=True))
report_time("Three datasets at once on two nodes", ours_s, ray_s)
ray.shutdown()
cluster.shutdown()
