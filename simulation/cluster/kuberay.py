"""Reads the cluster in a KubeRay object. Omitted fields get the defaults of KubeRay's schema."""

import re

from attrs import evolve

from schedref.conformance.views.ray_releases import Release
from schedref.model.reconciler import lifecycle
from schedref.model.reconciler.messages import HEAD_GROUP
from schedref.simulation.cluster import _release, _validation, pods, traps
from schedref.simulation.cluster.cluster import GROUPS_MAX, Cluster, NodeType
from schedref.simulation.cluster.fields import INT32_MAX, Fields

# Where each kind keeps its cluster, below `spec`.
KINDS = {
    "RayCluster": (),
    "RayJob": ("rayClusterSpec",),
    "RayService": ("rayClusterConfig",),
    "RayCronJob": ("jobTemplate", "rayClusterSpec"),
}
SPEEDS_PERCENT = {
    "Default": lifecycle.DEFAULT_SPEED_PERCENT,
    "Aggressive": lifecycle.DEFAULT_SPEED_PERCENT,
    "Conservative": lifecycle.CONSERVATIVE_SPEED_PERCENT,
}
HOSTS_MAX = 1024


def name_of(document: Fields) -> str:
    metadata = document.section("metadata")
    return metadata.text("name") or metadata.text("generateName")


def read(document: Fields, release: Release | None = None) -> Cluster:
    kind, spec = document.text("kind"), document.required("spec")
    if kind == "RayJob" and spec.has("clusterSelector") and not spec.has("rayClusterSpec"):
        raise spec.error("clusterSelector", "the job runs on another cluster; give that one's file")
    for key in KINDS[kind]:
        spec = spec.required(key)
    options = spec.section("autoscalerOptions")
    mode = options.text("upscalingMode", "Default")
    if mode not in SPEEDS_PERCENT:
        raise options.error(
            "upscalingMode", f"expected {', '.join(SPEEDS_PERCENT)}; found {mode!r}"
        )
    interval_s = _setting(options, traps.INTERVAL, lifecycle.ROUND_INTERVAL_MS // 1000)
    head = spec.required("headGroupSpec")
    images = [(options, "image"), (pods.ray_container(head), "image")]
    release, warnings = _release.choose(release, images, (spec, "rayVersion"))
    cluster = Cluster(
        kind=kind,
        name=name_of(document),
        head=NodeType(HEAD_GROUP, pods.resources_of(head)),
        workers=_workers(spec),
        speed_percent=SPEEDS_PERCENT[mode],
        idle_timeout_ms=options.whole("idleTimeoutSeconds", 60) * 1000,
        concurrent_launches=_setting(options, traps.LAUNCHES, lifecycle.CONCURRENT_LAUNCHES),
        round_interval_ms=interval_s * 1000,
        release=release,
    )
    found = (*_validation.of_object(document, spec), *warnings, *traps.of_kuberay(spec, cluster))
    return evolve(cluster, traps=found)


def _setting(options: Fields, name: str, default: int) -> int:
    entry = pods.environment(options).get(name)
    if entry is None or entry.has("valueFrom"):
        return default
    written = entry.text("value").strip()
    if written == "inf" and name == traps.LAUNCHES:
        return INT32_MAX
    if not re.fullmatch("[0-9]{1,9}", written) or not int(written):
        raise entry.error("value", f"{name} must be a whole number from 1, found {written!r}")
    return int(written)


def _workers(spec: Fields) -> tuple[NodeType, ...]:
    if spec.flag("enableInTreeAutoscaling") and not spec.has("workerGroupSpecs"):
        raise spec.error("workerGroupSpecs", "missing; Ray's autoscaler crashes without it")
    groups = spec.sections("workerGroupSpecs")
    if len(groups) > GROUPS_MAX:
        raise spec.error("workerGroupSpecs", f"more than the limit of {GROUPS_MAX:,} groups")
    workers: dict[str, NodeType] = {}
    for group in groups:
        name = group.text("groupName")
        if not name:
            raise group.error("groupName", "missing")
        if name in workers or name == HEAD_GROUP:
            raise group.error("groupName", f"{name!r} is already the name of another group")
        workers[name] = _worker(name, group)
    return tuple(workers.values())


def _worker(name: str, group: Fields) -> NodeType:
    low, high = group.whole("minReplicas", 0), group.whole("maxReplicas", INT32_MAX)
    if low > high:
        raise group.error("minReplicas", f"{low} is above maxReplicas, {high}")
    if group.flag("suspend"):
        low = high = 0
    labels, has_timeout = group.section("labels"), group.has("idleTimeoutSeconds")
    return NodeType(
        name,
        pods.resources_of(group),
        low,
        high,
        group.whole("replicas", 0),
        group.whole("numOfHosts", 1, 1, HOSTS_MAX),
        {key: labels.text(key) for key in labels.names()},
        group.whole("idleTimeoutSeconds", 0) * 1000 if has_timeout else None,
        group.whole("priority", 0, -INT32_MAX - 1),
    )
