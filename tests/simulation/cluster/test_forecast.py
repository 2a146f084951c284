"""What the user's own release of Ray will do, and the kinds of demand beyond tasks."""

import json
from pathlib import Path

import pytest
import yaml

from schedref.conformance import catalogue
from schedref.simulation.cluster import _defects

LAUNCHER = Path(__file__).with_name("manifests") / "launcher.yaml"
STATUS = """\
======== Autoscaler status: 2025-02-03 09:00:04.898664 ========
Node status
---------------------------------------------------------------
Active:
 1 headgroup
 2 workers
Idle:
 (no idle nodes)
Pending:
 (no pending nodes)

Resources
---------------------------------------------------------------
Total Usage:
 4.0/8.0 CPU (0.0 used of 2.0 reserved in placement groups)
 0B/1.50GiB memory

From request_resources:
 {'CPU': 1.0}: 3 from request_resources()
Pending Demands:
 {'CPU': 2.0}: 7+ pending tasks/actors (3+ using placement groups)
 {'CPU': 4.0} * 1, {'CPU': 3.0, 'GPU': 1.0} * 1 (STRICT_SPREAD): 2+ pending placement groups

Node: worker-1 (workers)
 Usage:
  0.0/4.0 CPU
"""


def manifest(release="2.61.0", head_cpus=0, mode="Default", **group):
    def pod(**limits):
        return {"spec": {"containers": [{"resources": {"limits": limits}}]}}

    workers = {"groupName": "workers", "maxReplicas": 20, **group}
    spec = {
        "rayVersion": release,
        "enableInTreeAutoscaling": True,
        "autoscalerOptions": {"version": "v2", "upscalingMode": mode},
        "headGroupSpec": {"template": pod(cpu=head_cpus)},
        "workerGroupSpecs": [{"template": pod(cpu=group.get("cpus", 4), gpu=1), **workers}],
    }
    return yaml.safe_dump({"kind": "RayCluster", "metadata": {"name": "demo"}, "spec": spec})


@pytest.fixture
def simulate(schedref):
    def run(text, arguments, *more, **keywords):
        Path("cluster.yaml").write_text(text)
        flags = [*arguments.split(), *more, "--json", "out.json"]
        done = schedref("simulate", "cluster", "cluster.yaml", *flags, **keywords)
        assert done.exit_code == 0, done.output
        return json.loads(Path("out.json").read_text()) | {"printed": " ".join(done.output.split())}

    return run


def defects(result):
    return [one["id"].partition("/")[2] for one in result["defects"]]


def warnings(result):
    return {one["name"] for one in result["warnings"]} - {"v2-before-kuberay-1.4"}


def test_a_replica_that_is_never_launched_comes_before_the_ramp(simulate):
    result = simulate(manifest(numOfHosts=2), "--demand 1:GPU=1 --html page.html")
    before, _, after = result["printed"].partition("engine (without those defects): ")
    assert "Ray 2.61 never launches a node of workers" in before
    assert "No release fixes it yet" in before
    assert after.startswith("1 task running after 60 s")
    assert "never launches a node" in Path("page.html").read_text()


def test_an_old_release_starts_one_node_and_then_stalls(simulate):
    text = manifest("2.46.0", cpus=15, maxReplicas=350)
    result = simulate(text, "--demand 1500:CPU=1")
    assert [one["mended_in"] for one in result["defects"]] == ["2.49", "2.55"]
    assert "starts one node of workers from cold" in result["printed"]
    assert "stalls while 100 nodes start" in result["printed"]
    later = [simulate(text, f"--demand 1500:CPU=1 --ray-version {v}") for v in ("2.49", "2.55.1")]
    assert list(map(defects, later)) == [["waiting-demand-is-repacked"], []]
    assert warnings(later[1]) == {"slow-rounds"}


PARTIAL = "large-replica-never-launches"
# The manifest, the demand, and the defects and warnings on Ray 2.61.
CASES = [
    ({}, "--demand 45:CPU=1", []),
    ({"numOfHosts": 2}, "--demand 4:GPU=1", []),
    ({"numOfHosts": 2}, "--demand 3:GPU=1", [PARTIAL]),
    ({"numOfHosts": 2, "mode": "Conservative"}, "--demand 2:GPU=1", [PARTIAL]),
    ({"numOfHosts": 2, "replicas": 1}, "--demand 1:GPU=1", ["hosts-removed-singly"]),
    ({"cpus": 2}, "--placement-group STRICT_PACK:20:CPU=0.1", ["strict-pack-of-fractions"]),
    ({"cpus": 2}, "--placement-group STRICT_PACK:16:CPU=0.125", []),
    ({"cpus": 2}, "--demand 20:CPU=0.1", ["float-rounding"]),
    ({"head_cpus": 1}, "--placement-group STRICT_SPREAD:3:CPU=1 --request-resources 13:CPU=1", []),
]


@pytest.mark.parametrize(
    ("fields", "load", "found"),
    [
        *CASES,
        (
            {"release": "2.50.0", "numOfHosts": 2},
            "--demand 4:GPU=1",
            ["hosts-launched-as-replicas"],
        ),
        ({"release": "2.48.0"}, "--demand 2:GPU=1", ["one-node-cold-start"]),
        ({"release": "2.48.0", "replicas": 1}, "--demand 3:GPU=1", []),
        ({"release": "2.53.0"}, "--demand 1:GPU=1 --boot-time 400", ["boot-outlasts-timeout"]),
        ({"release": "2.46.0", "mode": "Conservative"}, "--demand 5:GPU=1", ["other-throttle"]),
        ({"maxReplicas": 999}, "--request-resources 800:CPU=1", ["held-demand-is-repacked"]),
    ],
)
def test_what_is_hit(simulate, fields, load, found):
    result = simulate(manifest(**fields), load)
    assert [*defects(result), *warnings(result)] == found


@pytest.mark.ray
@pytest.mark.parametrize(("fields", "load", "found"), CASES)
def test_ray_differs_from_the_engine_exactly_where_it_is_said_to(
    simulate, ray_python, fields, load, found
):
    def gist(run):
        peak = max(sum(point["nodes"].values()) for point in run["ramp"])
        return run["nodes"], run["unplaced"], run["time_to_capacity_s"], peak, run["error"]

    both = simulate(manifest(**fields), load, "--target", "ray", "--python", ray_python)
    release = both["beside"]["target"].split()[1]
    told = simulate(manifest(**fields), load, "--ray-version", release)
    assert (gist(both) != gist(both["beside"])) == bool(defects(told) or warnings(told))


def test_every_recognised_defect_is_in_the_catalogue():
    known = {defect.id for defect in catalogue.defects() if defect.target == "ray"}
    assert {f"reconciler/{name}" for name in _defects.RECOGNISERS} <= known


def test_a_rejection_comes_first(simulate):
    printed = simulate(manifest(labels={"a b": "c"}), "--demand 1:CPU=1")["printed"]
    assert printed.index("KubeRay rejects") < printed.index("would hit") < printed.index("engine")


@pytest.mark.parametrize("stated", ["{CPU: 4}", "{}"])
def test_resources_that_the_cloud_fills_in_are_unknown(simulate, stated):
    text = LAUNCHER.read_text().replace('{CPU: 4, GPU: 1, "accelerator_type:T4": 1}', stated)
    result = simulate(text, "--demand 2:GPU=1")
    assert result["unplaced_demand"][0]["reason"] == "unknown-resources"
    assert result["time_to_capacity_s"] is None and "never fit" not in result["printed"]
    given = simulate(text, "--demand 2:GPU=1 --resources accelerated:cpu=4,gpu=1")
    assert (given["nodes"]["accelerated"], given["unplaced"]) == (2, 0)
    assert "never fit" in simulate(text, "--demand 1:licence=1")["printed"]


@pytest.mark.parametrize(
    ("load", "nodes", "on_head", "reason"),
    [
        ("--placement-group PACK:6:CPU=1", 1, 2, None),
        ("--placement-group spread:6:CPU=1", 1, 2, None),
        ("--placement-group STRICT_SPREAD:6:CPU=1", 5, 1, None),
        ("--placement-group STRICT_PACK:3:CPU=1+1:GPU=1", 1, 0, None),
        ("--placement-group STRICT_PACK:6:CPU=1", 0, 0, "no-group-fits"),
        ("--placement-group STRICT_SPREAD:22:CPU=1", 0, 0, "group-maximum"),
        ("--request-resources 10:CPU=1", 2, 0, None),
        ("--request-resources 10:CPU=1 --demand 10:CPU=1", 2, 2, None),
        ("--request-resources 21:GPU=1", 0, 0, "group-maximum"),
    ],
)
def test_placement_groups_and_requested_capacity(simulate, load, nodes, on_head, reason):
    result = simulate(manifest(head_cpus=2), load)
    assert (result["nodes"]["workers"], result["on_head"]) == (nodes, on_head)
    assert [one["reason"] for one in result["unplaced_demand"]] == [reason] * bool(reason)
    assert result["time_to_capacity_s"] == (60 if nodes else 0)


def test_a_pasted_status_gives_the_demand_and_the_nodes(simulate):
    result = simulate(manifest(), "--status -", input=STATUS)
    assert (
        "a STRICT_SPREAD placement group of 1 x CPU=3, GPU=1 and 1 x CPU=4 (2 times) and 4 tasks "
        "of CPU=2 and 3 requested bundles of CPU=1" in result["printed"]
    )
    # The two nodes that are there have one CPU left each, which nothing that waits can use.
    assert [point["nodes"]["workers"] for point in result["ramp"]] == [2, 8]
    quoted = "".join(f"> {line}\r\n" for line in STATUS.splitlines())
    pasted = f"\ufeffOurs:\n{STATUS.replace('7+', '99+')}```\n{quoted}```"
    assert simulate(manifest(), "--status -", input=pasted) == result
    other = simulate(manifest(), "--status -", input=STATUS.replace("2 workers", "2 small"))
    assert warnings(other) == {"status-of-another-cluster", "tasks-in-placement-group"}


@pytest.mark.parametrize(
    ("arguments", "pasted", "message"),
    [
        ("", "", "give --demand, --placement-group"),
        ("--status -", "hello", "expected the output of `ray status`"),
        ("--status -", "Active:\n 1 workers", "no pending demand"),
        ("--status -", "{'CPU': 2.0: 7+ pending tasks/actors", "line 1: not whole"),
        ("--status absent", "", "absent: cannot read it"),
        ("--placement-group TIGHT:1:CPU=1", "", "strategy is one of"),
        ("--demand 1:CPU=1 --ray-version nightly", "", "such as 2.54.1"),
        ("--demand 1:CPU=1 --resources other:CPU=1", "", "one of headgroup, workers"),
        ("--demand 1:CPU=1 --resources workers:CPU=0.5", "", "whole amounts"),
    ],
)
def test_a_wrong_call(schedref, arguments, pasted, message):
    Path("cluster.yaml").write_text(manifest())
    done = schedref("simulate", "cluster", "cluster.yaml", *arguments.split(), input=pasted)
    assert done.exit_code == 2 and message in done.output
