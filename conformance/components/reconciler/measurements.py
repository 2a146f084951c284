"""The cases that time a round, first at a small size and then at 16 times that.

Raising the minimum brings the machines up, so that only the timed rounds have anything to pack.
"""

from collections.abc import Callable
from itertools import product

from schedref.conformance.case import Case
from schedref.model.reconciler.commands import Command, Finish, Hold, Limit, Rounds, Stall, Submit
from schedref.model.reconciler.messages import Config, Group, Strategy, Work
from schedref.model.values import UNIT, Map

CPUS = 2
CONFIG = Config((Group(resources=Map(CPU=CPUS * UNIT)),))
TIMED = Rounds(timed=True)

Commands = tuple[Command, ...]


def _waiting(machines: int) -> Commands:
    return Limit("a", machines, machines), Rounds(), Submit(Work(machines * CPUS)), TIMED


def _held(machines: int) -> Commands:
    return Limit("a", machines, machines), Rounds(2), Hold((Work(machines * CPUS),)), TIMED


MEASUREMENTS = (
    Case(CONFIG, (Stall(boot=True), *_waiting(8), Finish(), *_waiting(128))),
    Case(CONFIG, (*_held(12), Hold(), *_held(192))),
)

# Each is made for a number of machines.
CLUSTERS: dict[str, Callable[[int], Commands]] = {
    "not yet created": lambda size: (Stall(creation=True), Limit("a", 0, size)),
    "booting": lambda size: (Stall(boot=True), Limit("a", size, size), Rounds()),
    "running": lambda size: (Stall(placement=True), Limit("a", size, size), Rounds(2)),
    "full": lambda size: (Limit("a", size, size), Rounds(2), Submit(Work(size * CPUS))),
}
DEMANDS: dict[str, Callable[[int], Work]] = {
    "fractions": lambda size: Work(size * 3, Map(CPU=6 * UNIT // 10)),
    "whole machines": lambda size: Work(size, Map(CPU=CPUS * UNIT)),
    "too large": lambda size: Work(size, Map(CPU=(CPUS + 1) * UNIT)),
    "a packed gang": lambda size: Work(size * CPUS, gang=Strategy.PACK),
    "a spread gang": lambda size: Work(size, gang=Strategy.STRICT_SPREAD),
}


def _growing(cluster: Callable[[int], Commands], demand: Callable[[int], Work]) -> Case:
    small, large = ((*cluster(size), Submit(demand(size)), TIMED) for size in (4, 64))
    return Case(CONFIG, (*small, Finish(), *large))


FURTHER_MEASUREMENTS = tuple(
    _growing(*pair) for pair in product(CLUSTERS.values(), DEMANDS.values())
)
