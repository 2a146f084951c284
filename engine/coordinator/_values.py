"""The values that a coordinator exchanges with its callers."""

from collections.abc import Mapping
from enum import Enum, IntEnum

from attrs import field, frozen

SUBCLUSTER_KEY = "ray-subcluster"


class Priority(IntEnum):
    """The rank of a job's request. A higher one is placed first."""

    LOW = -10
    MEDIUM = 0
    HIGH = 10


class Strategy(Enum):
    PACK = "PACK"
    SPREAD = "SPREAD"
    STRICT_PACK = "STRICT_PACK"
    STRICT_SPREAD = "STRICT_SPREAD"


@frozen
class Node:
    """A living node. `labels["ray-subcluster"]` names its subcluster."""

    id: str
    resources: Mapping[str, float]
    labels: Mapping[str, str] = field(factory=dict)
    head: bool = False


@frozen
class Demand:
    """`count` equal bundles for the autoscaler to make room for."""

    resources: Mapping[str, float]
    selector: Mapping[str, str]
    count: int
