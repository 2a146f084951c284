"""No forecast ignores what the manifest, the demand or the status says."""

import json
from pathlib import Path

import pytest
import yaml


def pod(**limits):
    container = {"name": "ray", "image": "rayproject/ray:2.61.0", "resources": {"limits": limits}}
    return {"spec": {"restartPolicy": "Never", "containers": [container]}}


def cluster(group=(), **spec):
    gpu = {"groupName": "gpu", "maxReplicas": 8, "template": pod(cpu=16, **{"nvidia.com/gpu": 2})}
    spec = {
        "rayVersion": "2.61.0",
        "enableInTreeAutoscaling": True,
        "headGroupSpec": {"rayStartParams": {"num-cpus": "0"}, "template": pod(cpu=1)},
        "workerGroupSpecs": [gpu | dict(group)],
    } | spec
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayCluster",
        "metadata": {"name": "c"},
        "spec": spec,
    }


@pytest.fixture
def simulate(schedref):
    def run(document, *options, status=0):
        Path("c.yaml").write_text(yaml.safe_dump(document))
        options = options or ("--demand", "1:GPU=1")
        done = schedref("simulate", "cluster", "c.yaml", *options, "--json", "out.json")
        assert done.exit_code == status, done.output
        return " ".join(done.output.split()) if status else json.loads(Path("out.json").read_text())

    return run


def warnings(result):
    return {one["name"]: one["is_rejected"] for one in result["warnings"]}


@pytest.mark.parametrize(
    ("demand", "nodes", "hanging"),
    [
        (["--demand", "3:GPU=0.6"], 1, 1),
        (["--demand", "7:GPU=0.6"], 3, 1),
        (["--demand", "4:GPU=0.5"], 1, 0),
        (["--demand", "2:GPU=0.6", "--demand", "2:GPU=0.4"], 1, 0),
        (["--placement-group", "STRICT_PACK:3:GPU=0.6"], 1, 3),
    ],
)
def test_a_fraction_must_fit_on_one_gpu(simulate, demand, nodes, hanging):
    result = simulate(cluster(), *demand)
    assert (result["nodes"], result["unplaced"]) == ({"gpu": nodes}, hanging)
    assert [one["reason"] for one in result["unplaced_demand"]] == ["split-devices"] * (hanging > 0)
    assert (result["time_to_capacity_s"] is None) == (hanging > 0)


def test_a_status_with_failed_launches_forecasts_no_success(simulate):
    Path("status.txt").write_text(
        "Active:\n 1 headgroup\nRecent failures:\n gpu: LaunchFailed (latest_attempt: 10:59:55) - "
        "no capacity\nPending Demands:\n {'GPU': 1.0}: 2+ pending tasks/actors\n"
    )
    result = simulate(cluster({"minReplicas": 1}), "--status", "status.txt")
    assert (result["nodes"], result["time_to_capacity_s"]) == ({"gpu": 0}, None)
    assert "no capacity" in result["unplaced_demand"][0]["explanation"]


def test_tasks_in_a_full_placement_group_are_named(simulate):
    Path("status.txt").write_text(
        "Demands:\n {'CPU': 1.0}: 20+ pending tasks/actors (20+ using placement groups)\n"
    )
    assert "20 tasks waiting in a placement" in simulate(
        cluster(), "--status", "status.txt", status=2
    )


@pytest.mark.parametrize(
    ("spec", "rejected"),
    [
        ({}, False),
        ({"autoscalerOptions": {"version": "v2"}}, True),
        ({"autoscalerOptions": {"version": "v2"}, "enableInTreeAutoscaling": False}, False),
        ({"autoscalerOptions": {"version": "v1"}}, None),
    ],
)
def test_pods_that_restart_in_place(simulate, spec, rejected):
    template = pod(cpu=1)
    template["spec"]["restartPolicy"] = "Always"
    assert (
        warnings(simulate(cluster({"template": template}, **spec))).get("restart-policy")
        is rejected
    )


def test_version_one_meets_its_own_defects(simulate):
    options = {"version": "v1", "idleTimeoutSeconds": 0}
    result = simulate(cluster({"numOfHosts": 2}, autoscalerOptions=options), "--demand", "3:GPU=2")
    assert {one["id"].removeprefix("reconciler/v1-") for one in result["defects"]} == {
        "no-idle-time-stops-busy-nodes",
        "hosts-launched-as-replicas",
        "idle-host-takes-its-replica",
    }


def test_a_negative_priority_comes_last(simulate):
    document = cluster({"priority": -5}, autoscalerOptions={"version": "v2"})
    groups = document["spec"]["workerGroupSpecs"]
    groups.append(groups[0] | {"groupName": "a-gpu", "priority": -9})
    assert simulate(document)["nodes"] == {"gpu": 1, "a-gpu": 0}
    groups[1]["priority"] = 0
    assert simulate(document)["nodes"] == {"gpu": 0, "a-gpu": 1}


def test_kuberays_checks_of_jobs(simulate):
    def job(kind, name, **fields):
        spec = {"rayClusterSpec": cluster()["spec"], **fields}
        spec = {"schedule": "* * * * *", "jobTemplate": spec} if kind == "RayCronJob" else spec
        return warnings(
            simulate(cluster() | {"kind": kind, "metadata": {"name": name}, "spec": spec})
        )

    assert job("RayCronJob", "a" * 36) == {}
    assert job("RayCronJob", "a" * 37) == {"invalid-name": True}
    assert job("RayJob", "a", suspend=True)["suspend-without-shutdown"]
    assert job("RayJob", "a", suspend=True, shutdownAfterJobFinishes=True) == {"suspended": False}


def test_what_rays_autoscaler_takes_amiss(simulate):
    for name in ("cpu", "nvidia.com/gpu"):
        assert "custom-resource" in warnings(simulate(cluster({"resources": {name: "1"}})))
    document = cluster()
    del document["spec"]["workerGroupSpecs"]
    assert "crashes without it" in simulate(document, status=2)
