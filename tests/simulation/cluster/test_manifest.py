import json
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

from schedref.conformance.errors import InputError
from schedref.simulation.cluster._load import read_load
from schedref.simulation.cluster.forecast import forecast
from schedref.simulation.cluster.manifest import cluster_in, read_manifest

HERE = Path(__file__).parent
BATCH, JOB, LAUNCHER = (
    HERE / "manifests" / f"{name}.yaml" for name in ("batch", "training-job", "launcher")
)
OPTIONS = "  enableInTreeAutoscaling: true\n"
HEAD = "        - name: head\n"
CPU_GROUP = "    maxReplicas: 350\n"
V2_VARIABLE = '          env: [{name: RAY_enable_autoscaler_v2, value: "1"}]\n'


@pytest.fixture
def edited(tmp_path):
    """Reads a manifest after adding lines below, or replacing, some of its text."""

    def read(*, add=None, replace=None, base=BATCH, name=None):
        text = base.read_text()
        below = {old: old + more for old, more in (add or {}).items()}
        for old, new in (below | (replace or {})).items():
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "edited.yaml").write_bytes(text.encode())
        return read_manifest(str(tmp_path / "edited.yaml"), name)

    return read


def test_node_types_of_a_job_among_other_documents():
    cluster = read_manifest(str(JOB))
    assert cluster.head.resources == {"CPU": 2}
    assert {one.name: one.resources for one in cluster.workers} == {
        "slices": {"CPU": 24, "memory": 3 * 2**39, "TPU": 4, "TPU-v4-32-head": 1},
        "loaders": {"CPU": 1, "GPU": 2, "memory": 10**9, "disk": 2},
        "stated": {"CPU": 3, "GPU": 1, "memory": 10**9, "licence": 1},
    }
    assert [(one.min_workers, one.max_workers) for one in cluster.workers] == [
        (0, 12),
        (1, 6),
        (0, 2),
    ]
    assert [one.idle_timeout_ms for one in cluster.workers] == [None, 30_000, None]
    assert (cluster.concurrent_launches, cluster.idle_timeout_ms) == (16, 120_000)
    rejections = ["needs-v2", "resources-twice", "needs-v2", "needs-release"]
    assert [trap.name for trap in cluster.traps if trap.is_rejected] == rejections


def test_a_launcher_file():
    cluster = read_manifest(str(LAUNCHER))
    assert (cluster.max_workers, cluster.speed_percent, cluster.idle_timeout_ms) == (
        12,
        100,
        120_000,
    )
    assert {one.name: one.max_workers for one in cluster.workers} == {"small": 12, "accelerated": 2}


@pytest.mark.ray
def test_node_types_equal_rays_own(schedref, ray_python):
    paths = [str(BATCH), str(JOB), str(LAUNCHER)]
    command = [ray_python, HERE / "rays_node_types.py", *paths]
    for path, rays in json.loads(subprocess.check_output(command)).items():
        schedref("simulate", "cluster", path, "--demand", "1:CPU=1", "--json", "out.json")
        ours = json.loads(Path("out.json").read_text())["node_types"]
        if rays.get("stated", {}).get("labels") == {}:
            # Before 2.51, Ray reads no group's own resources and labels.
            del ours["stated"], rays["stated"]
        assert ours == {name: one | {"hosts": ours[name]["hosts"]} for name, one in rays.items()}


def test_every_kind_holds_the_same_cluster():
    cluster = yaml.safe_load(BATCH.read_text())
    wrapped = [
        {"kind": "RayService", "spec": {"rayClusterConfig": cluster["spec"]}},
        {"kind": "RayCronJob", "spec": {"jobTemplate": {"rayClusterSpec": cluster["spec"]}}},
        {"kind": "List", "items": [cluster]},
    ]
    for document in wrapped:
        assert cluster_in(["A title", document]).workers == cluster_in([cluster]).workers


def test_a_file_saved_on_windows(edited):
    saved = edited(replace={"apiVersion": "\ufeff# Ours\n\n---\napiVersion", "\n": "\r\n"})
    plain = read_manifest(str(BATCH))
    assert evolve(saved, traps=()) == evolve(plain, traps=())
    assert [trap.message for trap in saved.traps] == [trap.message for trap in plain.traps]


def test_several_clusters_need_a_name(edited):
    both = {"apiVersion: v1\n": BATCH.read_text() + "---\n"}
    with pytest.raises(InputError, match="--name with one of: RayCluster/batch, RayJob/training"):
        edited(base=JOB, replace=both)
    assert edited(base=JOB, replace=both, name="training").kind == "RayJob"


def options(text):
    return {OPTIONS: f"  autoscalerOptions: {text}\n"}


@pytest.mark.parametrize(
    ("edits", "traps"),
    [
        ({}, []),
        ({"replace": {OPTIONS: ""}}, ["autoscaling-off"]),
        ({"add": options("{version: 2}")}, ["version-spelling"]),
        ({"add": options("{version: V2}")}, ["version-spelling"]),
        ({"add": options("{version: v2}")}, ["v2-before-kuberay-1.4"]),
        ({"add": options("{version: v1}")}, ["autoscaler-v1"]),
        ({"replace": {"2.61.0": "2.46.0"}}, ["autoscaler-v1"]),
        ({"add": {HEAD: V2_VARIABLE}}, ["restart-policy"] * 3),
        ({"add": {HEAD: V2_VARIABLE, "      spec:\n": "        restartPolicy: Never\n"}}, []),
        ({"add": {HEAD: V2_VARIABLE, **options("{version: v2}")}}, ["version-twice"]),
        ({"add": {CPU_GROUP: "    numOfHosts: 16\n"}}, ["hosts-above-concurrency"]),
        ({"add": {CPU_GROUP: "    numOfHosts: 4\n"}}, ["hosts-do-not-divide-concurrency"]),
        ({"add": {CPU_GROUP: "    numOfHosts: 10\n"}}, []),
        (
            {"add": {HEAD: "          env: [{name: AUTOSCALER_MAX_CONCURRENT_LAUNCHES}]\n"}},
            ["misplaced-setting"],
        ),
        ({"add": options("{env: [{name: AUTOSCALER_CONSERVE_GPU_NODES}]}")}, ["not-simulated"]),
        ({"replace": {'num-cpus: "0"': "num-cpus: 0"}}, ["unquoted-parameter"]),
        ({"replace": {"nvidia.com/gpu": "nvidia.com/mig-1g.5gb"}}, ["uncounted-gpu"]),
        ({"replace": {"name: batch": "name: Batch_1"}}, ["invalid-name"]),
        ({"replace": {"name: batch": f"name: {'b' * 54}"}}, ["invalid-name"]),
        ({"add": {OPTIONS: "  suspend: true\n"}}, ["suspended"]),
        ({"add": {CPU_GROUP: "    labels: {zone: far east}\n"}}, ["invalid-label"]),
        ({"add": {CPU_GROUP: "    labels: {ray.io/zone: ''}\n"}}, []),
        ({"add": {CPU_GROUP: "    rayStartParams: {labels: a=b}\n"}}, ["labels-as-parameter"]),
        ({"add": {CPU_GROUP: "    idleTimeoutSeconds: 5\n"}}, ["needs-v2"]),
        (
            {"add": {CPU_GROUP: "    priority: 1\n"}, "replace": {"2.61.0": "2.55.0"}},
            ["needs-v2", "needs-release", "not-read-by-release"],
        ),
        (
            {"replace": {OPTIONS: "", CPU_GROUP: CPU_GROUP + "    suspend: true\n"}},
            ["suspended", "autoscaling-off"],
        ),
        (
            {"replace": {OPTIONS: "", HEAD: HEAD + V2_VARIABLE}},
            ["v2-without-autoscaling", "autoscaling-off", *["restart-policy"] * 3],
        ),
        ({"add": {HEAD: "          image: rayproject/ray:2.54.1\n"}}, ["release-mismatch"]),
        (
            {"replace": {"2.61.0": "2.47.1", "nvidia.com/gpu": "google.com/tpu"}},
            ["autoscaler-v1", "tpu-without-selectors"],
        ),
        ({"replace": {"2.61.0": "3.1.0"}}, ["release-not-judged"]),
        ({"add": {CPU_GROUP: "    numOfHosts: 16\n"}, "replace": {"2.61.0": "2.50.0"}}, []),
        ({"base": LAUNCHER, "replace": {"{CPU: 2}": "{}"}}, ["unstated-resources"]),
        ({"base": LAUNCHER, "replace": {"max_workers: 12\n": ""}}, ["default-maximum"]),
    ],
)
def test_traps(edited, edits, traps):
    # The manifest sets no restart policy, which a test of its own is about.
    found = [trap for trap in edited(**edits).traps if "V2 is the default" not in trap.message]
    assert [trap.name for trap in found] == traps


@pytest.mark.parametrize(
    ("replace", "message"),
    [
        ({"25Gi": "25GB"}, r"line 26: spec.workerGroupSpecs\[0\].*limits.memory: expected a quant"),
        ({"350": '"350"'}, "line 20: .*maxReplicas: expected a whole number"),
        ({"maxReplicas: 4": "maxreplicas: 4"}, "line 28: .*it is spelled maxReplicas"),
        ({"num-cpus": "num_cpus"}, "it is spelled num-cpus"),
        ({"minReplicas: 0": "minReplicas: 400"}, "400 is above maxReplicas"),
        ({'num-cpus: "0"': 'num-cpus: "0.5"'}, "plain whole number.*crashes"),
        ({'num-cpus: "0"': """resources: '{"disk": 1}'"""}, "extra pair of quotes"),
        ({'cpu: "15", ': ""}, "needs a CPU count"),
        ({"groupName: gpu": "groupName: cpu"}, "already the name"),
        ({CPU_GROUP: CPU_GROUP + "    suspend: true\n"}, "line 21: .*KubeRay rejects a suspended"),
        ({"true": '"true"'}, "true or false"),
        ({OPTIONS: "  autoscalerOptions: {upscalingMode: conservative}\n"}, "Conservative; found"),
        ({"RayCluster": "Deployment"}, "no cluster in it.*found Deployment"),
        ({"name: batch": "name: {{ .Release.Name }}"}, "template"),
        ({"  name: batch": "\tname: batch"}, "line 4"),
    ],
)
def test_a_mistake_is_named_with_its_place(edited, replace, message):
    with pytest.raises(InputError, match=f"edited.yaml: .*{message}"):
        edited(replace=replace)


@pytest.mark.parametrize(
    ("image", "stated", "release"),
    [
        ("rayproject/ray:2.46.0-py311-gpu", "2.61.0", "2.46"),
        ("mirror.example:5000/ray-ml:2.54.1@sha256:0a", "nightly", "2.54"),
        ("ours/app:v3-ray2.49.2", "", "2.49"),
        ("ours/app:2.3.0", "2.61.0", "2.61"),
        ("rayproject/ray:nightly", "2.50", "2.50"),
        ("rayproject/ray:latest", "", "None"),
    ],
)
def test_the_release_comes_from_the_image_or_else_the_field(edited, image, stated, release):
    cluster = edited(add={HEAD: f"          image: {image}\n"}, replace={'"2.61.0"': stated})
    assert str(cluster.release) == release


def test_an_alias_bomb_is_refused(edited):
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    with pytest.raises(InputError, match="counting aliases"):
        edited(add={"kind: RayCluster\n": bomb})


def places(value):
    keys = range(len(value)) if isinstance(value, list) else value
    for key in keys:
        yield value, key
        if isinstance(value[key], (dict, list)):
            yield from places(value[key])


ODD = [
    None,
    True,
    -1,
    0,
    2,
    0.5,
    2**31 - 1,
    10**400,
    float("nan"),
    "",
    "0",
    "headgroup",
    [],
    [1],
    {},
]
DOCUMENTS = [
    json.dumps(list(yaml.safe_load_all(one.read_text()))) for one in (BATCH, JOB, LAUNCHER)
]


@settings(max_examples=150)
@given(st.sampled_from(DOCUMENTS), st.data())
def test_any_damaged_manifest_is_simulated_or_refused(source, data):
    documents = json.loads(source)
    container, key = data.draw(st.sampled_from(list(places(documents))))
    container[key] = data.draw(st.sampled_from(ODD) | st.builds(lambda: {1: 2, "": "1"}))
    with suppress(InputError):
        cluster = cluster_in(documents)
        (ramp,) = forecast(read_load(cluster, 0, ["9:CPU=1"])).ramps
        assert not ramp.cut_short and not ramp.error
