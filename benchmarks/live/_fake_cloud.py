"""An autoscaling cluster on this machine, on Ray's fake cloud. Its files go in the working folder.

As a program, it is the autoscaler: python _fake_cloud.py ours|ray OPTION...
"""

import json
import os
import runpy
import secrets
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray.autoscaler._private import providers
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FAKE_HEAD_NODE_TYPE,
    FakeMultiNodeProvider,
)
from ray.autoscaler.tags import TAG_RAY_USER_NODE_TYPE

from schedref.engine.ray import autoscaler

# Still loopback, but not the address that the autoscaler is given, as on a real head node.
HEAD_IP = "127.0.0.2"
# Machines of this node type are listed, but boot for ever and cost this machine nothing.
BOOTING = "booting"
WORKERS_MAX = 300
STORE_BYTES = 100_000_000
ENVIRONMENT = {
    "RAY_FAKE_CLUSTER": "1",
    "RAY_enable_autoscaler_v2": "1",
    "RAY_NODE_TYPE_NAME": FAKE_HEAD_NODE_TYPE,
    "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
    "RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD_NODE_ID,
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",
}
COMMANDS = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray")
DEFAULTS: dict[str, list[str]] = {
    "cluster_synced_files": [],
    **{f"{name}_commands": [] for name in (*COMMANDS, "worker_start_ray")},
}
Resources = Mapping[str, int]


def _config(types: Mapping[str, Resources], idle_s: int) -> dict[str, Any]:
    workers = {
        name: {
            "resources": {**resources, "object_store_memory": STORE_BYTES},
            "node_config": {},
            "min_workers": 0,
            "max_workers": WORKERS_MAX,
        }
        for name, resources in types.items()
    }
    head_type = {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0}
    return {
        "cluster_name": "live",
        "max_workers": WORKERS_MAX,
        "upscaling_speed": 1000,
        "idle_timeout_minutes": idle_s / 60,
        "provider": {
            "type": "fake_multinode",
            "gcs_address": f"{HEAD_IP}:6379",
            "head_node_id": FAKE_HEAD_NODE_ID,
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
            "launch_multiple": True,
        },
        "head_node_type": FAKE_HEAD_NODE_TYPE,
        "available_node_types": {FAKE_HEAD_NODE_TYPE: head_type, **workers},
        "auth": {},
        "file_mounts": {},
    }


@contextmanager
def cluster(scheduler: str, types: Mapping[str, Resources], idle_s: int) -> Iterator[None]:
    """Connects to a head node with no workers yet. Its nodes end with their namespace."""
    # `ray start` asks for a token, and makes none.
    os.environ.update(ENVIRONMENT, RAY_AUTH_TOKEN=secrets.token_hex())
    Path("defaults.json").write_text(json.dumps(DEFAULTS))
    Path("cluster.json").write_text(json.dumps(_config(types, idle_s)))
    (logs := Path("logs").resolve()).mkdir()
    start = f"start --head --no-monitor --node-ip-address={HEAD_IP} --port=6379 --num-cpus=0"
    start += f" --include-dashboard=false --object-store-memory={STORE_BYTES}"
    program = Path(sys.executable).with_name("ray")
    subprocess.run([program, *start.split()], check=True)
    options = ["--gcs-address=127.0.0.1:6379", "--autoscaling-config=cluster.json"]
    monitor = subprocess.Popen(
        [sys.executable, "-P", __file__, scheduler, *options, f"--logs-dir={logs}"]
    )
    try:
        ray.init(address=f"{HEAD_IP}:6379", _node_ip_address=HEAD_IP)
        yield
    finally:
        monitor.kill()
        print((logs / "monitor.log").read_text())


def _create_node(cloud: Any, config: Any, tags: dict[str, str], *rest: Any) -> None:
    if tags[TAG_RAY_USER_NODE_TYPE] != BOOTING:
        _start_node(cloud, config, tags, *rest)
        return
    with cloud.lock:
        cloud._nodes[cloud._next_hex_node_id()] = {"tags": tags}


if __name__ == "__main__":
    _start_node = FakeMultiNodeProvider._create_node_with_resources_and_labels
    FakeMultiNodeProvider._create_node_with_resources_and_labels = _create_node
    # Ray's wheel lacks the fake cloud's file of defaults.
    providers._DEFAULT_CONFIGS["fake_multinode"] = lambda: "defaults.json"
    if sys.argv.pop(1) == "ours":
        sys.exit(autoscaler.main(["monitor", *sys.argv[1:]]))
    runpy.run_module("ray.autoscaler.v2.monitor", run_name="__main__")
