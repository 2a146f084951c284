"""The coordinator's inductions, and lemmas about the allocator's two steps on larger shapes."""

from collections.abc import Mapping
from functools import partial
from itertools import permutations

from schedref.invariants.coordinator._inductions import INDUCTIONS, SLOW_CALLS
from schedref.invariants.proving.proof import Proof
from schedref.invariants.proving.symbolic import Path, every, some
from schedref.model.coordinator.allocator import Allocator, Amounts, Dealing
from schedref.model.coordinator.messages import Bundle, Command, Config, Node, Request, Tick, total
from schedref.model.values import UNIT, Map

RESOURCES = ("CPU", "GPU")
NODES = ("n1", "n2", "n3")
SHARER_COUNTS = (1, 2, 3, 4)

PLACING = f"one bundle, {len(NODES)} nodes, {len(RESOURCES)} resources; amounts unbounded"
DEALING = f"one node and resource, 1 to {max(SHARER_COUNTS)} sharers; amounts unbounded"
NOT_NEGATIVE = ("free and wanted amounts are not negative",)
FAIR_SO_FAR = ("the leftover is not negative", "earlier pieces differ by less than one unit")


def _place_one(
    machine: Allocator, path: Path
) -> tuple[dict[str, Amounts], dict[str, Amounts], Amounts, list[str]]:
    """Free amounts before and after, the bundle, and the nodes that it was granted on."""
    before: dict[str, Amounts] = {
        node: {name: path.integer(f"{node} {name}") for name in RESOURCES} for node in NODES
    }
    wanted = Map({name: path.integer(f"wanted {name}") for name in RESOURCES})
    after = dict(before)
    nodes = [Node(node, Map(before[node])) for node in NODES]
    awards = machine.place(Request("A", (Bundle(wanted),)), nodes, after)
    return before, after, wanted, [node for _, node, _ in awards]


def _placing_conserves(machine: Allocator, path: Path) -> bool:
    before, after, wanted, chosen = _place_one(machine, path)
    return every(
        (after[node][name] >= 0)
        & (after[node][name] + wanted[name] * chosen.count(node) == before[node][name])
        for node in NODES
        for name in RESOURCES
    )


def _placing_loses_nothing(machine: Allocator, path: Path) -> bool:
    before, _, wanted, chosen = _place_one(machine, path)
    return len(chosen) == 1 or every(
        some(wanted[name] > before[node][name] for name in RESOURCES) for node in NODES
    )


def _placing_witness(values: Mapping[str, int]) -> tuple[Config, list[Command]]:
    def amounts(owner: str) -> Map[str, int]:
        return Map({name: values[f"{owner} {name}"] for name in RESOURCES})

    nodes = tuple(Node(node, total([amounts(node)])) for node in NODES)
    return Config(nodes), [Request("A", (Bundle(amounts("wanted")),)), Tick()]


def _deal_one(machine: Allocator, path: Path) -> tuple[int, list[int], Dealing, Dealing]:
    """The leftover, the parts, and the dealing before and after."""
    chosen = path.integer("sharers", min(SHARER_COUNTS), max(SHARER_COUNTS))
    sharers = next(number for number in SHARER_COUNTS if chosen == number)
    unknown_turn = path.integer("turn", 0, sharers - 1)
    turn = next(seat for seat in range(sharers) if unknown_turn == seat)
    before = Dealing(turn, tuple(path.integer(f"pieces {seat}") for seat in range(sharers)))
    path.assume(_are_close(before.fractions))
    leftover = path.integer("leftover")
    parts, after = machine.deal(leftover, before)
    return leftover, parts, before, after


def _are_close(amounts: tuple[int, ...]) -> bool:
    return every(one - other < UNIT for one, other in permutations(amounts, 2))


def _dealing_stays_within(machine: Allocator, path: Path) -> bool:
    leftover, parts, _, _ = _deal_one(machine, path)
    return every(part >= 0 for part in parts) & (sum(parts) <= leftover)


def _dealing_is_whole_and_even(machine: Allocator, path: Path) -> bool:
    leftover, parts, before, after = _deal_one(machine, path)

    def lead(dealing: Dealing, seat: int) -> int:
        """How far a sharer is ahead of one who has had only the common whole units."""
        return dealing.fractions[seat] + (UNIT if seat < dealing.turn else 0)

    common = [lead(before, seat) + part - lead(after, seat) for seat, part in enumerate(parts)]
    evenly = every(amount == common[0] for amount in common)
    return (sum(parts) >= leftover) & evenly & _are_close(after.fractions)


def _dealing_witness(values: Mapping[str, int], nodes: int) -> tuple[Config, list[Command]]:
    resources = Map({"CPU": values["leftover"]})
    config = Config(tuple(Node(f"n{number + 1}", resources) for number in range(nodes)))
    sharers = [Request(job, shares=frozenset({"CPU"})) for job in "ABCD"[: values["sharers"]]]
    return config, [*sharers, Tick()]


PROOFS = (
    *INDUCTIONS,
    SLOW_CALLS,
    Proof(
        "placing-conserves",
        "coordinator.no-over-allocation",
        "Placing a bundle takes exactly the bundle from its node, and leaves nothing negative.",
        PLACING,
        NOT_NEGATIVE,
        _placing_conserves,
        _placing_witness,
    ),
    Proof(
        "placing-loses-nothing",
        "coordinator.what-fits-is-granted",
        "A bundle is placed exactly once, unless it fits on no node.",
        PLACING,
        NOT_NEGATIVE,
        _placing_loses_nothing,
        _placing_witness,
    ),
    Proof(
        "dealing-stays-within",
        "coordinator.no-over-allocation",
        "No share is negative, and together they are at most the leftover.",
        DEALING,
        FAIR_SO_FAR,
        _dealing_stays_within,
        partial(_dealing_witness, nodes=1),
    ),
    Proof(
        "dealing-loses-nothing",
        "coordinator.leftover-is-shared",
        "Shares use up the leftover, and sharers' totals stay less than two units apart.",
        DEALING,
        FAIR_SO_FAR,
        _dealing_is_whole_and_even,
        # A loss on one node must be repeated before it passes the law's allowance.
        partial(_dealing_witness, nodes=50),
    ),
)
