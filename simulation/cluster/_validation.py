"""KubeRay's checks of the fields that a simulation reads. Older releases lack some of them."""

import re
from collections.abc import Iterator

from schedref.conformance.views.ray_releases import Release
from schedref.simulation.cluster import pods
from schedref.simulation.cluster.cluster import Trap
from schedref.simulation.cluster.fields import Fields

ENABLE_V2 = "RAY_enable_autoscaler_v2"
NAME_LENGTHS_MAX = {"RayCluster": 53, "RayJob": 47, "RayService": 47, "RayCronJob": 36}
FIRST_WITH_PRIORITY = Release(2, 56)
_DNS_LABEL = re.compile(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?")
_LABEL_PART = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = re.compile(rf"([a-z0-9]([a-z0-9.-]{{0,251}}[a-z0-9])?/)?{_LABEL_PART}", re.ASCII)
_LABEL_VALUE = re.compile(f"({_LABEL_PART})?", re.ASCII)


def _rejected(name: str, place: str, message: str) -> Trap:
    return Trap(name, place, message, is_rejected=True)


def of_object(document: Fields, spec: Fields) -> Iterator[Trap]:
    metadata, kind = document.section("metadata"), document.text("kind")
    name, length_max = metadata.text("name"), NAME_LENGTHS_MAX[kind]
    if name and (len(name) > length_max or not _DNS_LABEL.fullmatch(name)):
        message = (
            f"must be at most {length_max} small letters, digits and dashes, from a letter to a "
            "letter or digit."
        )
        yield _rejected("invalid-name", metadata.place("name"), message)
    for owner in {one.path: one for one in (document.section("spec"), spec)}.values():
        if owner.flag("suspend"):
            message = "is true, so there are no pods until that changes. The simulation resumes it."
            yield Trap("suspended", owner.place("suspend"), message)
    job = document.section("spec")
    job = job.section("jobTemplate") if kind == "RayCronJob" else job
    if "Job" in kind and job.flag("suspend") and not job.flag("shutdownAfterJobFinishes"):
        message = "needs `shutdownAfterJobFinishes: true`."
        yield _rejected("suspend-without-shutdown", job.place("suspend"), message)
    head = spec.section("headGroupSpec")
    variable = pods.environment(pods.ray_container(head)).get(ENABLE_V2)
    by_variable = variable is not None and variable.text("value") in ("1", "true")
    if variable and by_variable and not spec.flag("enableInTreeAutoscaling"):
        message = f"{ENABLE_V2} needs `enableInTreeAutoscaling: true`."
        yield _rejected("v2-without-autoscaling", variable.place(), message)
    selects_v2 = by_variable or spec.section("autoscalerOptions").text("version") == "v2"
    yield from _of_any_group(head)
    for group in spec.sections("workerGroupSpecs"):
        yield from _of_any_group(group)
        yield from _of_workers(spec, group, selects_v2=selects_v2)


def _of_any_group(group: Fields) -> Iterator[Trap]:
    parameters, labels = group.section("rayStartParams"), group.section("labels")
    for key in (*pods.START_PARAMETERS.values(), "resources"):
        if parameters.has(key) and group.section("resources").values:
            message = "cannot stand beside the group's own `resources`. Keep one of the two."
            name = "ignored-resources" if key == "resources" else "resources-twice"
            yield _rejected(name, parameters.place(key), message)
    if parameters.has("labels"):
        message = "belongs in the group's own `labels`, from KubeRay 1.5 on."
        yield _rejected("labels-as-parameter", parameters.place("labels"), message)
    for key in labels.names():
        if not (_LABEL_KEY.fullmatch(key) and _LABEL_VALUE.fullmatch(labels.text(key))):
            yield _rejected("invalid-label", labels.place(key), "is no valid Kubernetes label.")


def _of_workers(spec: Fields, group: Fields, *, selects_v2: bool) -> Iterator[Trap]:
    if group.flag("suspend"):
        if spec.flag("enableInTreeAutoscaling"):
            raise group.error(
                "suspend",
                "KubeRay rejects a suspended group while autoscaling is on; "
                "set its maxReplicas to 0 instead",
            )
        yield Trap("suspended", group.place("suspend"), "is true, so the group has no pods.")
    priority, has_timeout = group.get("priority"), group.has("idleTimeoutSeconds")
    for key, is_set in {"idleTimeoutSeconds": has_timeout, "priority": priority}.items():
        if is_set and not selects_v2:
            message = "needs `version: v2` in autoscalerOptions, even where v2 is the default."
            yield _rejected("needs-v2", group.place(key), message)
    stated = Release.find(spec.text("rayVersion"))
    if priority and (stated is None or stated < FIRST_WITH_PRIORITY):
        message = f"needs a rayVersion of {FIRST_WITH_PRIORITY}.0 or later."
        yield _rejected("needs-release", group.place("priority"), message)
