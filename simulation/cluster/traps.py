"""What a KubeRay manifest says that will not do what its author expects."""

from collections.abc import Iterator

from attrs import evolve

from schedref.conformance import catalogue
from schedref.conformance.views.ray_releases import Release
from schedref.invariants.text import count, listing
from schedref.simulation.cluster import _release, _validation, pods
from schedref.simulation.cluster.cluster import Cluster, NodeType, Trap
from schedref.simulation.cluster.fields import Fields

LAUNCHES = "AUTOSCALER_MAX_CONCURRENT_LAUNCHES"
INTERVAL = "AUTOSCALER_UPDATE_INTERVAL_S"
SIMULATED = (LAUNCHES, INTERVAL)
ENABLE_V2 = _validation.ENABLE_V2
# Settings that change what the autoscaler decides, but that the simulation leaves at their default.
NOT_SIMULATED = ("AUTOSCALER_CONSERVE_GPU_NODES", "RAY_AUTOSCALER_")
FIRST_WITH_V2_BY_DEFAULT = Release(2, 48)
_AFTER_A_RESTART = (
    "reconciler/terminated-twice",
    "reconciler/restarted-node-is-deleted",
    "reconciler/first-node-was-never-seen",
    "reconciler/head-restart-loops",
)


def of_kuberay(spec: Fields, cluster: Cluster) -> Iterator[Trap]:
    head, groups = spec.section("headGroupSpec"), spec.sections("workerGroupSpecs")
    if not spec.flag("enableInTreeAutoscaling"):
        workers = sum(one.workers_at_start for one in cluster.workers)
        yield Trap(
            "autoscaling-off",
            spec.place("enableInTreeAutoscaling"),
            f"is not true, so no autoscaler runs and the cluster stays at "
            f"{count(workers, 'worker')}. The simulation shows what it would do with "
            "`enableInTreeAutoscaling: true`.",
        )
    yield from _version(spec, [head, *groups], cluster.release)
    yield from _environment(spec.section("autoscalerOptions"), pods.ray_container(head))
    for group, node_type in zip((head, *groups), cluster.node_types, strict=True):
        yield from _resources(group, node_type)
        yield from _release.of_group(group, node_type, cluster.release)
    for group, node_type in zip(groups, cluster.workers, strict=True):
        yield from _size(group, node_type, cluster)


def _version(spec: Fields, groups: list[Fields], release: Release | None) -> Iterator[Trap]:
    options, container = spec.section("autoscalerOptions"), pods.ray_container(groups[0])
    version, place = options.text("version"), options.place("version")
    variable = pods.environment(container).get(ENABLE_V2)
    by_variable = variable is not None and (
        variable.has("valueFrom") or variable.text("value").lower() in ("1", "true")
    )
    is_on = spec.flag("enableInTreeAutoscaling")
    is_default = is_on and not (version or variable)
    defaults_to_v1 = release is not None and release < FIRST_WITH_V2_BY_DEFAULT
    if version not in ("", "v1", "v2"):
        meant = "v1" if version.lower().lstrip("v").startswith("1") else "v2"
        message = f"is {version}, but the values are v1 and v2: write `version: {meant}`."
        yield Trap("version-spelling", place, message, is_rejected=True)
    elif version and variable:
        message = f"and {ENABLE_V2} on the head are both set, which KubeRay 1.4 and later refuse."
        message += " Keep the variable only before KubeRay 1.4."
        yield Trap("version-twice", place, message, is_rejected=is_on)
    elif version == "v2":
        yield Trap(
            "v2-before-kuberay-1.4",
            place,
            f"needs KubeRay 1.4 or later. Before that, set {ENABLE_V2}=1 on the head's Ray "
            "container instead, and `restartPolicy: Never` on every pod.",
        )
    elif version == "v1" or (variable and not by_variable):
        where = variable.place("value") if variable else place
        yield Trap("autoscaler-v1", where, "selects autoscaler v1.")
    elif is_default and defaults_to_v1:
        yield Trap(
            "autoscaler-v1",
            place,
            f"is not set, and Ray before 2.48 then runs autoscaler v1. For v2, write `version: v2` "
            f"or, before KubeRay 1.4, set {ENABLE_V2}=1 on the head and `restartPolicy: Never` on "
            "every pod.",
        )
    found = _restart_policies(groups, release, version == "v2", is_on)
    if by_variable or version == "v2":
        yield from found
    elif is_default and not defaults_to_v1:
        # Every pod of a plain manifest has it, and once for each policy is enough to say so.
        for trap in {trap.message: trap for trap in reversed([*found])}.values():
            yield evolve(trap, message=f"{trap.message} V2 is the default here.")


def _restart_policies(
    groups: list[Fields], release: Release | None, is_set_by_kuberay: bool, is_on: bool
) -> Iterator[Trap]:
    defects = map(catalogue.defect, _AFTER_A_RESTART)
    risks = listing(
        f"{one.id} ({one.fix_status})" for one in defects if not release or release.has(one)
    )
    for pod in map(pods.pod_of, groups):
        policy = pod.text("restartPolicy")
        if policy != "Never" and (policy or not is_set_by_kuberay):
            yield Trap(
                "restart-policy",
                pod.place("restartPolicy"),
                f"is {policy or 'not set, so Always'}. Autoscaler v2 needs `restartPolicy: Never` "
                f"on every pod, since it takes each for one Ray node. "
                f"Known defects that a restart meets: {risks}.",
                is_rejected=is_set_by_kuberay and is_on,
            )


def _environment(options: Fields, head: Fields) -> Iterator[Trap]:
    settings = pods.environment(options)
    for name, entry in pods.environment(head).items():
        if name in SIMULATED and name not in settings:
            message = f"{name} has no effect here: it belongs in autoscalerOptions.env."
            yield Trap("misplaced-setting", entry.place(), message)
    for name, entry in settings.items():
        if name == ENABLE_V2:
            message = f"{name} has no effect here: it belongs on the head's Ray container."
            yield Trap("misplaced-setting", entry.place(), message)
        elif name.startswith(NOT_SIMULATED) or (name in SIMULATED and entry.has("valueFrom")):
            message = f"The simulation takes {name} at its default."
            yield Trap("not-simulated", entry.place(), message)
    if options.get("envFrom"):
        yield Trap("not-simulated", options.place("envFrom"), "The simulation cannot see these.")


def _resources(group: Fields, node_type: NodeType) -> Iterator[Trap]:
    parameters = group.section("rayStartParams")
    for key in parameters.names():
        if not isinstance(parameters.get(key), str):
            message = "is not in quotes. Kubernetes rejects start parameters that are not strings."
            yield Trap("unquoted-parameter", parameters.place(key), message, is_rejected=True)
    own = group.section("resources")
    for key in own.names():
        meant = "GPU" if key.lower().endswith("gpu") else "TPU" if key.endswith("/tpu") else ""
        meant = meant or {"cpu": "CPU", "memory": "memory"}.get(key.lower(), key)
        if meant != key:
            message = f"is a custom resource to Ray's autoscaler, and no {meant}. Write `{meant}`."
            yield Trap("custom-resource", own.place(key), message)
    limits = pods.bounds_of(group)[0]
    slices = [key for key in limits.names() if "/mig-" in key]
    if slices and "GPU" not in node_type.resources:
        message = f"{listing(slices)} is no GPU to the autoscaler. Set num-gpus in rayStartParams."
        yield Trap("uncounted-gpu", limits.place(), message)


def _size(group: Fields, node_type: NodeType, cluster: Cluster) -> Iterator[Trap]:
    hosts, slots = node_type.hosts, cluster.concurrent_launches
    defect = catalogue.defect("reconciler/large-replica-never-launches")
    if cluster.release and not cluster.release.has(defect):
        return
    if hosts > slots:
        yield Trap(
            "hosts-above-concurrency",
            group.place("numOfHosts"),
            f"is {hosts}, above the launch concurrency of {slots}. Ray {defect.releases} rounds "
            f"each launch down to whole replicas, so the group never grows. Set {LAUNCHES} in "
            f"autoscalerOptions.env to a multiple of {hosts}.",
        )
    elif slots % hosts and node_type.max_workers - node_type.min_workers > slots:
        yield Trap(
            "hosts-do-not-divide-concurrency",
            group.place("numOfHosts"),
            f"is {hosts}, which does not divide the launch concurrency of {slots}. Ray "
            f"{defect.releases} rounds each launch down to whole replicas, so a large ramp stops "
            f"short. Set {LAUNCHES} in autoscalerOptions.env to a multiple of {hosts}.",
        )
