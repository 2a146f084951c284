"""What the reconciler asks of a cloud."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from attrs import field, frozen
from attrs.validators import instance_of, optional


@frozen
class Machine:
    """A machine in the cloud's listing. `deleting` says that its deletion has been asked for.

    The hosts of one replica share a `replica`, and are stopped and deleted together.
    """

    name: str = field(validator=instance_of(str))
    type: str = field(validator=instance_of(str))
    deleting: bool = False
    replica: str | None = field(default=None, kw_only=True, validator=optional(instance_of(str)))


class Provider(Protocol):
    """The cloud and the cluster. Any call may raise; the round goes on without it.

    What is no `Exception`, such as `CancelledError`, also fails the round's later calls, and is
    raised again once the records are in order.
    """

    def machines(self) -> Iterable[Machine]:
        """Every machine that exists, booted or not."""

    def scale(self, node_type: str, replicas: int, delete: Sequence[str]) -> None:
        """Works towards this many replicas, deleting the named machines and no others."""

    def drain(self, machine: str, *, force: bool) -> bool:
        """Whether the node will stop. A busy node should refuse unless it is forced."""
