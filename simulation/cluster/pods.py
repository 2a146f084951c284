"""The Ray resources of a KubeRay group's pods, worked out as Ray's autoscaler does."""

import json
import math
import re

from schedref.simulation.cluster.fields import Fields
from schedref.simulation.cluster.quantity import QUANTITY_MAX

START_PARAMETERS = {"CPU": "num-cpus", "GPU": "num-gpus", "memory": "memory"}
TPU_TOPOLOGY = "cloud.google.com/gke-tpu-topology"
TPU_ACCELERATOR = "cloud.google.com/gke-tpu-accelerator"
# The generation that Ray names the slice after, and the cores of one chip.
TPU_GENERATIONS = {
    "tpu-v4-podslice": ("v4", 2),
    "tpu-v5-lite-device": ("v5litepod", 1),
    "tpu-v5-lite-podslice": ("v5litepod", 1),
    "tpu-v5p-slice": ("v5p", 2),
    "tpu-v6e-slice": ("v6e", 1),
    "tpu7x": ("v7x", 2),
}
CRASHES = "Ray's autoscaler crashes on anything else"


def pod_of(group: Fields) -> Fields:
    return group.required("template").required("spec")


def ray_container(group: Fields) -> Fields:
    containers = pod_of(group).sections("containers")
    if not containers:
        raise pod_of(group).error("containers", "missing; the first one runs Ray")
    return containers[0]


def bounds_of(group: Fields) -> tuple[Fields, Fields]:
    resources = ray_container(group).section("resources")
    return resources.section("limits"), resources.section("requests")


def resources_of(group: Fields) -> dict[str, int]:
    """The group's own `resources` come first, then start parameters, limits and requests."""
    own, parameters = group.section("resources"), group.section("rayStartParams")
    resources = _from_container(bounds_of(group))
    stated = {name: own.quantity(name) for name in own.names()}
    for name, parameter in START_PARAMETERS.items():
        if name not in stated and parameters.has(parameter):
            resources[name] = _start_parameter(parameters, parameter)
    resources |= stated or _custom_resources(parameters)
    if "CPU" not in resources:
        raise ray_container(group).error(
            None,
            "Ray's autoscaler needs a CPU count: set a cpu limit, or num-cpus in rayStartParams",
        )
    if "TPU" in resources and (slice_head := _tpu_slice_head(group)):
        resources.setdefault(slice_head, 1)
    return resources


def _from_container(bounds: tuple[Fields, Fields]) -> dict[str, int]:
    resources: dict[str, int] = {}
    for bound in bounds:
        for name, key in (("CPU", "cpu"), ("memory", "memory")):
            if bound.has(key):
                resources.setdefault(name, bound.quantity(key))
        for key in bound.names():
            name = "GPU" if key.endswith("gpu") else "TPU" if key == "google.com/tpu" else ""
            if name and bound.quantity(key):
                resources.setdefault(name, bound.quantity(key))
    return resources


def _start_parameter(parameters: Fields, key: str) -> int:
    written = parameters.text(key)
    if not re.fullmatch(r"\s*\+?[0-9]{1,18}\s*", written):
        raise parameters.error(key, f"expected a plain whole number, found {written!r}; {CRASHES}")
    return int(written)


def _custom_resources(parameters: Fields) -> dict[str, int]:
    if not parameters.has("resources"):
        return {}
    written = parameters.get("resources")
    try:
        resources = json.loads(str(written)[1:-1].replace("\\", ""))
    except (ValueError, RecursionError):
        resources = None
    if not isinstance(resources, dict) or not all(
        name and type(amount) is int and 0 <= amount <= QUANTITY_MAX
        for name, amount in resources.items()
    ):
        raise parameters.error(
            "resources",
            "expected JSON with whole numbers inside an extra pair of quotes, such as "
            rf"""'"{{\"Custom\": 1}}"'; {CRASHES}""",
        )
    return resources


def _tpu_slice_head(group: Fields) -> str | None:
    selector = pod_of(group).section("nodeSelector")
    topology, accelerator = selector.text(TPU_TOPOLOGY), selector.text(TPU_ACCELERATOR)
    if not topology or accelerator not in TPU_GENERATIONS:
        return None
    sides = topology.strip().lower()
    if not re.fullmatch(r"[0-9]{1,4}(x[0-9]{1,4}){0,3}", sides):
        raise selector.error(TPU_TOPOLOGY, f"expected a topology such as 2x2x4, found {topology!r}")
    generation, cores = TPU_GENERATIONS[accelerator]
    return f"TPU-{generation}-{math.prod(map(int, sides.split('x'))) * cores}-head"


def environment(owner: Fields) -> dict[str, Fields]:
    """The entries of `env` by name. The last of a name wins."""
    return {entry.text("name"): entry for entry in owner.sections("env")}
