"""Which release of Ray a cluster runs, and where that one departs from what is simulated."""

import re
from collections.abc import Iterator

from schedref.conformance.views.ray_releases import Release, judged
from schedref.simulation.cluster import pods
from schedref.simulation.cluster.cluster import NodeType, Trap
from schedref.simulation.cluster.fields import Fields

# Anyone else's image has tags of its own, which count only if they say "ray".
_IMAGE = re.compile(r"(?:(?:^|/)ray(?:-ml|-llm)?:|:(?:[\w.-]{0,100}[._-])?ray[_-]?)([\w.]+)")
TAKES_ANY_TPU = Release(2, 48)
READS_GROUP_RESOURCES = Release(2, 51)
READS_GROUP_PRIORITY = Release(2, 59)


def choose(
    given: Release | None, images: list[tuple[Fields, str]], stated: tuple[Fields, str] | None
) -> tuple[Release | None, list[Trap]]:
    """What is given comes first. Then the autoscaler's image, since that is what runs."""
    owner, key = next(((one, key) for one, key in images if one.text(key)), images[-1])
    tag = _IMAGE.search(owner.text(key)[:1000].partition("@")[0])
    in_image = Release.find(tag[1]) if tag else None
    in_field = _stated(*stated) if stated else None
    traps = []
    if stated and not given and in_image and in_field and in_image != in_field:
        message = f"says {in_field}, but the image has Ray {in_image}, and that is what runs."
        traps.append(Trap("release-mismatch", stated[0].place(stated[1]), message))
    release = given or in_image or in_field
    if release and release != release.nearest_judged:
        first, last = judged()
        message = (
            f"is outside the releases that were judged, {first} to {last}. The known defects "
            f"shown are those of {release.nearest_judged}."
        )
        traps.append(Trap("release-not-judged", f"Ray {release}", message))
    return release, traps


def _stated(owner: Fields, key: str) -> Release | None:
    # Without quotes, YAML reads 2.50 as the number 2.5.
    value = owner.get(key)
    return Release.find(f"{value:.2f}" if type(value) is float else owner.text(key))


def of_group(group: Fields, node_type: NodeType, release: Release | None) -> Iterator[Trap]:
    selector = pods.pod_of(group).section("nodeSelector")
    is_selected = selector.has(pods.TPU_TOPOLOGY) and selector.has(pods.TPU_ACCELERATOR)
    if release and release < TAKES_ANY_TPU and "TPU" in node_type.resources and not is_selected:
        message = f"lacks GKE's two TPU labels, so the autoscaler of Ray {release} crashes."
        yield Trap("tpu-without-selectors", selector.place(), message)
    for key, first in (("resources", READS_GROUP_RESOURCES), ("priority", READS_GROUP_PRIORITY)):
        if release and release < first and group.get(key):
            message = f"is not read by the autoscaler before Ray {first}. The simulation reads it."
            yield Trap("not-read-by-release", group.place(key), message)
