"""The proofs that the engine's `Coordinator` refines the model.

Its allocation is what its own code makes of the standing requests. Its heap of deadlines also
holds some that have been renewed or cancelled since.
"""

from itertools import combinations, count, groupby
from typing import Any

from attrs import evolve, frozen

from schedref.invariants.bounds import Like, OneOf, Span
from schedref.invariants.coordinator.actions import asks
from schedref.invariants.coordinator.proofs import (
    CPU,
    IN_X,
    SELECTORS,
    induction,
    nodes,
    slow_calls,
    with_a_bundle,
)
from schedref.invariants.proving.proof import (
    EXACT_FLOATS,
    NUMBERS_IN_TEXT,
    UNKNOWN_KEYS,
    Refinement,
)
from schedref.invariants.proving.symbolic import Path, every
from schedref.invariants.proving.unread import UNREAD
from schedref.model.coordinator import messages as say
from schedref.model.coordinator.machine import State
from schedref.model.coordinator.messages import Bundle, Config, Node, Priority, Strategy
from schedref.model.values import EMPTY, UNIT, Map

AMOUNT_MAX = 9 * 10**15


@frozen
class _Correspondence:
    jobs: tuple[str, ...]
    has_time: bool
    has_latecomer: bool

    def draw(self, path: Path, target: Any, state: State) -> None:
        late = state.world.nodes[1:] if self.has_latecomer else ()
        path.assume(every(node.resources["CPU"] == UNIT for node in late))
        target.reset(Config(state.nodes))
        world = target._adapter
        world._jobs = dict.fromkeys(self.jobs)
        for request in state.requests:
            with path.eager_branching():
                target.step(evolve(request, expire_after_ms=say.HOUR_MS))
        for node in state.world.nodes:
            if all(node.id != seen.id for seen in state.nodes):
                target.step(say.NodeJoins(node))
        world.dead = set(state.world.dead)
        if state.world.sends_fail:
            target.step(say.SendsFail())
        target.step(say.Listings(state.world.listings_fail))
        (self._deadlines if self.has_time else self._hours)(path, world, state)

    def _hours(self, path: Path, world: Any, state: State) -> None:
        """With no time, all deadlines are alike and none comes."""
        alarms = path.choice("alarms", range(len(state.requests), 2 * len(self.jobs) + 1))
        number, world._coordinator._alarms = -1, []
        for at in range(alarms):
            number = path.integer(f"alarm {at}", number + 1)
            world._coordinator._alarms.append((say.HOUR_MS / 1000, number, UNREAD))
        world._coordinator._numbers = count(path.integer("next alarm", number + 1))

    def _deadlines(self, path: Path, world: Any, state: State) -> None:
        coordinator = world._coordinator
        world._now_ms = path.integer("now")
        for one in state.requests:
            left_ms = one.expire_after_ms or -path.integer(f"{one.job} overdue")
            coordinator._deadlines[one.job] = (world._now_ms + left_ms) / 1000
        alarms = list(coordinator._deadlines.items())
        for at in range(path.choice("stale", range(2 * len(self.jobs) - len(alarms) + 1))):
            job = path.choice(f"stale {at} job", self.jobs)
            alarms.append((job, path.integer(f"stale {at}", None) / 1000))
        numbers = [path.integer(f"alarm {at}") for at in range(len(alarms) + 1)]
        path.assume(every(one != other for one, other in combinations(numbers, 2)))
        path.assume(every(number <= numbers[-1] for number in numbers))
        heap = ((at, number, job) for (job, at), number in zip(alarms, numbers, strict=False))
        coordinator._alarms, coordinator._numbers = path.heap("alarms", heap), count(numbers[-1])

    def observe(self, target: Any) -> Any:
        world, coordinator = target._adapter, target._adapter._coordinator
        if not self.has_time:
            coordinator._alarms = [(at, number, UNREAD) for at, number, _ in coordinator._alarms]
        return coordinator, world._now_ms, world._ticker.get_coro()


def _refinement(
    name: str, laws: str, config: Like, *values: Like, topics: tuple[str, ...] = ()
) -> Refinement:
    plain = induction(name, laws, config, *values, topics=topics)

    def states(path: Path, config: Config) -> tuple[State, Any]:
        """The target reports equal bundles in a row as one."""
        state, ledger = plain.states(path, config)
        runs = [list(run) for _, run in groupby(ledger.demand, lambda one: evolve(one, count=1))]
        demand = tuple(evolve(run[0], count=sum(one.count for one in run)) for run in runs)
        return state, evolve(ledger, demand=demand)

    model = evolve(plain, states=states, largest=AMOUNT_MAX)
    jobs = tuple(one.fields["job"] for one in values if one.kind is say.Request)
    reads = "every job reads its grant after each command, and no callback calls back in"
    return Refinement.of(
        model,
        _Correspondence(jobs, "time" in topics, "joins" in topics),
        UNKNOWN_KEYS,
        NUMBERS_IN_TEXT,
        reads,
    )


# Each amount that may be a fraction, or zero, doubles the paths.
WHOLE = Map(CPU=Span(1, AMOUNT_MAX // UNIT, UNIT))
HALF_AT_MOST = Map(CPU=Span(1, AMOUNT_MAX // UNIT // 2, UNIT))
ANY = Map(CPU=Span(0, AMOUNT_MAX))
ONE_NODE = nodes(EMPTY, resources=WHOLE)
A = with_a_bundle("A", WHOLE)
FITS = "what-fits-is-granted"
PROOFS = (
    _refinement(
        "packing",
        f"{FITS} priority-goes-first",
        ONE_NODE,
        A,
        with_a_bundle("B", WHOLE, priority=OneOf(Priority.MEDIUM, Priority.HIGH)),
    ),
    _refinement(
        "two-sharers",
        "leftover-is-shared",
        nodes(EMPTY, resources=ANY),
        asks("A", shares=CPU),
        asks("B", shares=CPU),
    ),
    _refinement(
        "fractions",
        f"{FITS} leftover-is-shared",
        nodes(EMPTY, resources=ANY),
        with_a_bundle("A", ANY, shares=CPU),
    ),
    _refinement(
        "sharing-after-two-bundles",
        f"{FITS} leftover-is-shared",
        ONE_NODE,
        with_a_bundle("A", HALF_AT_MOST, 2, shares=CPU),
    ),
    _refinement(
        "sharing-in-subclusters",
        "subclusters-isolated leftover-is-shared",
        nodes(IN_X, EMPTY, resources=WHOLE),
        asks("A", shares=CPU, subcluster=OneOf(None, "x")),
    ),
    _refinement(
        "absent-resource",
        f"{FITS} zero-means-absent",
        ONE_NODE,
        with_a_bundle("A", WHOLE.set("GPU", Span(0, AMOUNT_MAX // UNIT, UNIT))),
    ),
    _refinement(
        "strategies",
        f"{FITS} strategies-respected",
        nodes(EMPTY, EMPTY, resources=WHOLE),
        with_a_bundle("A", HALF_AT_MOST, 2, strategy=OneOf(*Strategy)),
    ),
    _refinement(
        "subclusters",
        f"{FITS} subclusters-isolated selectors-respected",
        nodes(IN_X, Map(zone="a"), resources=WHOLE),
        with_a_bundle("A", WHOLE, selector=SELECTORS, subcluster=OneOf(None, "x")),
    ),
    _refinement(
        "expiry",
        f"{FITS} expiry-releases",
        ONE_NODE,
        with_a_bundle("A", WHOLE, expire_after_ms=Span()),
        Like(say.Wait, ms=Span()),
        topics=("time",),
    ),
    _refinement(
        "bad-requests",
        "bad-amounts-do-no-harm refusal-changes-nothing bad-requests-refused",
        ONE_NODE,
        A,
        Like(Bundle, resources=Map(CPU=Span(-AMOUNT_MAX, -1))),
        Like(Bundle, resources=EMPTY, flaw=say.BundleFlaw.NAN_AMOUNT),
        topics=("bad bundles", "bad calls"),
    ),
    _refinement(
        "failures",
        f"{FITS} dead-nodes-not-granted ticks-survive-errors failed-send-blocks-nothing",
        ONE_NODE,
        with_a_bundle("A", Map(CPU=UNIT)),
        Like(say.NodeJoins, node=Node("late", Map(CPU=UNIT))),
        topics=("joins", "deaths", "sends", "listings"),
    ),
    slow_calls(
        WHOLE,
        1,
        "matches-reference",
        assumptions=(EXACT_FLOATS, UNKNOWN_KEYS, NUMBERS_IN_TEXT),
        largest=AMOUNT_MAX,
    ),
)
