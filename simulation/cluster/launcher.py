"""Reads the YAML file of Ray's cluster launcher, as given to `ray up`."""

from collections.abc import Iterator

from attrs import evolve

from schedref.conformance.views.ray_releases import Release
from schedref.model.reconciler.messages import HEAD_GROUP
from schedref.simulation.cluster import _release
from schedref.simulation.cluster.cluster import GROUPS_MAX, Cluster, NodeType, Trap
from schedref.simulation.cluster.fields import Fields
from schedref.simulation.cluster.quantity import QUANTITY_MAX

KIND = "cluster launcher file"
# From the defaults that Ray ships for AWS, GCP and Azure.
MAX_WORKERS = 2
UPSCALING_SPEED = 1.0
IDLE_TIMEOUT_MINUTES = 5
_FIRST_WITH_V2_BY_DEFAULT = Release(2, 50)
# What Ray fills in from a node's instance type, by provider.
_HARDWARE = "CPU|memory|GPU|TPU|NPU|HPU|neuron_cores|accelerator_type:.*"
_FILLED_IN = {"aws": _HARDWARE, "gcp": "TPU-.*-head"}


def name_of(document: Fields) -> str:
    return document.text("cluster_name", "default")


def read(document: Fields, release: Release | None = None) -> Cluster:
    types = document.required("available_node_types")
    names, head_name = list(types.names()), document.text("head_node_type")
    if len(names) > GROUPS_MAX:
        raise types.error(None, f"more than the limit of {GROUPS_MAX:,} node types")
    if head_name not in names:
        raise document.error("head_node_type", "must name one of available_node_types")
    max_workers = document.whole("max_workers", MAX_WORKERS)
    filled_in = _FILLED_IN.get(document.section("provider").text("type").lower(), "")
    node_types = {}
    for name in names:
        one = _node_type(name, types.section(name), 0 if name == head_name else max_workers)
        node_types[name] = evolve(one, unstated=filled_in if "CPU" in one.resources else _HARDWARE)
    docker = document.section("docker")
    release, warnings = _release.choose(release, [(docker, "head_image"), (docker, "image")], None)
    if release and release < _FIRST_WITH_V2_BY_DEFAULT:
        message = "launches clusters with autoscaler v1."
        warnings.append(Trap("autoscaler-v1", f"Ray {release}", message))
    workers = tuple(one for one in node_types.values() if one.name != head_name or one.max_replicas)
    if sum(one.min_workers for one in workers) > max_workers:
        raise document.error("max_workers", f"{max_workers} is below the sum of all min_workers")
    head = node_types[head_name]
    idle_minutes = document.number("idle_timeout_minutes", IDLE_TIMEOUT_MINUTES)
    return Cluster(
        kind=KIND,
        name=name_of(document),
        head=NodeType(head_name, head.resources, unstated=head.unstated),
        workers=workers,
        speed_percent=round(document.number("upscaling_speed", UPSCALING_SPEED) * 100),
        idle_timeout_ms=round(idle_minutes * 60_000),
        max_workers=max_workers,
        is_kuberay=False,
        traps=(*warnings, *_traps(document, node_types, workers)),
        release=release,
    )


def _node_type(name: str, fields: Fields, default_max: int) -> NodeType:
    low, high = fields.whole("min_workers", 0), fields.whole("max_workers", default_max)
    if low > high:
        raise fields.error("min_workers", f"{low} is above max_workers, {high}")
    stated, labels = fields.section("resources"), fields.section("labels")
    resources = {key: stated.whole(key, 0, high=QUANTITY_MAX) for key in stated.names()}
    if high and name == HEAD_GROUP:
        raise fields.error(None, f"workers cannot be simulated under the name {HEAD_GROUP}")
    has_timeout = fields.has("idle_timeout_s")
    return NodeType(
        name,
        resources,
        low,
        high,
        labels={key: labels.text(key) for key in labels.names()},
        idle_timeout_ms=round(fields.number("idle_timeout_s", 0) * 1000) if has_timeout else None,
        priority=fields.whole("priority", 0),
    )


def _traps(
    document: Fields, node_types: dict[str, NodeType], workers: tuple[NodeType, ...]
) -> Iterator[Trap]:
    types = document.section("available_node_types")
    for name, node_type in node_types.items():
        if "CPU" not in node_type.resources:
            yield Trap(
                "unstated-resources",
                types.section(name).place("resources"),
                "states no CPU, so what this machine has is unknown, and counts as nothing. "
                f"Give it with --resources {name}:CPU=...",
            )
    if not document.has("max_workers") and sum(one.max_workers for one in workers) > MAX_WORKERS:
        message = f"is not set, so the whole cluster is limited to {MAX_WORKERS} workers."
        yield Trap("default-maximum", document.place("max_workers"), message)
