"""The cluster as one plan fills it: held capacity first, then gangs, then tasks."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Literal

from schedref.engine._inputs import UNIT
from schedref.engine.scheduler._bins import Bin, Layout, fitting_any
from schedref.engine.scheduler._explanations import explain
from schedref.engine.scheduler._packing import Packing, Quota, Run
from schedref.engine.scheduler._values import Demand, Gang, NodeType, Shape, Unplaced, Worker

# Shapes in the order of packing, each with its count and a demand that has its selectors.
Batch = list[tuple[Shape, int, Demand]]
_NO_GANG: frozenset[int] = frozenset()


def _batch(demands: Iterable[Demand], together: bool = False) -> Batch:
    entries = [(demand._shape, demand.count, demand) for demand in demands if demand.count]
    if together:
        entries = _summed(entries)
    entries.sort(key=lambda entry: _bulk(entry[0]), reverse=True)
    merged = []
    for shape, group in groupby(entries, key=lambda entry: entry[0]):
        equal = list(group)
        merged.append((shape, sum(count for _, count, _ in equal), equal[0][2]))
    return merged


def _bulk(shape: Shape) -> tuple[object, ...]:
    amounts, selectors = shape
    conditions = len(selectors[0]) if selectors else 0
    return conditions, len(amounts), sum(amount for _, amount in amounts), amounts


def _summed(entries: Batch) -> Batch:
    """One request for all that have the same selectors."""
    sums: dict[object, tuple[Counter[str], Demand]] = {}
    for (amounts, selectors), count, demand in entries:
        total, _ = sums.setdefault(selectors, (Counter(), demand))
        total.update({name: amount * count for name, amount in amounts})
    return [
        ((tuple(sorted(total.items())), demand._shape[1]), 1, demand)
        for total, demand in sums.values()
    ]


def _weight(gang: Gang) -> tuple[bool, int]:
    return gang.strategy.startswith("STRICT"), sum(bundle.count for bundle in gang.bundles)


class Cluster:
    """After `place`, `needed` holds the positions of the workers that took something."""

    def __init__(
        self,
        types: Mapping[str, NodeType],
        workers: Sequence[Worker],
        cap: int,
        failing: Collection[str] = (),
    ) -> None:
        self._types, self._workers, self._cap, self._failing = types, workers, cap, failing
        self._present = Counter(worker.type for worker in workers if worker.type in types)
        self._runs: list[Run] = []
        # For each worker's id, the gangs that avoid it, by their place in the order of packing.
        self._avoided_by: dict[Hashable, frozenset[int]] = {}
        self.launched: Counter[str] = Counter()
        self.needed: set[int] = set()
        self.unplaced: list[Unplaced] = []

    def place(self, tasks: Iterable[Demand], gangs: Iterable[Gang], held: Iterable[Demand]) -> None:
        holding, running = _batch(held), _batch(tasks)
        ganged = [
            (gang, _batch(gang.bundles, together=gang.strategy == "STRICT_PACK"))
            for gang in sorted(gangs, key=_weight, reverse=True)
        ]
        shapes = [shape for _, batch in (*ganged, (None, running)) for shape, _, _ in batch]
        if not shapes and not holding:
            return
        self._layout = Layout([*shapes, *(shape for shape, _, _ in holding)])
        self._empty = {name: self._coming(one) for name, one in self._types.items()}
        for number, (gang, _) in enumerate(ganged):
            for avoided in gang.avoid:
                self._avoided_by[avoided] = self._avoided_by.get(avoided, _NO_GANG) | {number}
        self._line_up(for_held=bool(holding), for_use=bool(shapes))
        self._pack("held", holding)
        if shapes:
            self._turn_to_use(shapes)
            for number, (gang, batch) in enumerate(ganged):
                self._pack("gang", batch, gang, number if gang.avoid else None)
            self._pack("task", running)

    def _line_up(self, for_held: bool, for_use: bool) -> None:
        """Held capacity counts what a node has, and everything else what it has free."""

        def bins(worker: Worker) -> tuple[Bin, Bin]:
            if worker.total is None:
                empty = self._empty[worker.type]
                if worker.id in self._avoided_by:
                    empty = self._coming(self._types[worker.type], self._avoided_by[worker.id])
                return empty, empty
            first = self._bin(worker, worker._total if for_held else worker._free)
            return first, self._bin(worker, worker._free) if for_held and for_use else first

        first = 0
        for (bin, in_use), equal in groupby(self._workers, key=bins):
            size = len(list(equal))
            self._runs.append(Run(bin, size, first, in_use))
            first += size

    def _bin(self, worker: Worker, free: dict[str, int]) -> Bin:
        priority = self._types[worker.type].priority if worker.type in self._types else 0
        avoided_by = self._avoided_by.get(worker.id, _NO_GANG)
        return self._layout.bin(worker._total, free, worker.labels, priority, True, avoided_by)

    def _coming(self, kind: NodeType, avoided_by: frozenset[int] = _NO_GANG) -> Bin:
        total = kind._total
        return self._layout.bin(total, total, kind.labels, kind.priority, False, avoided_by)

    def _turn_to_use(self, shapes: list[Shape]) -> None:
        """Nodes that are too full for anything are left out, or each gang would try them."""
        needs = [self._layout.needs[shape] for shape in dict.fromkeys(shapes)]
        useful = fitting_any({run.in_use for run in self._runs}, needs)
        self._runs = [Run(bin, size, at, bin) for _, size, at, bin in self._runs if bin in useful]

    def _pack(
        self,
        kind: Literal["task", "gang", "held"],
        batch: Batch,
        gang: Gang | None = None,
        number: int | None = None,
    ) -> None:
        if not batch:
            return
        size = self._present + self.launched
        packing = self._attempt(batch, size, gang, number)
        if gang and packing.left and len(batch) > 1:
            # A bundle may have taken another's only room, so those that fewer types fit go first.
            ordered = sorted(batch, key=lambda entry: self._types_large_enough(entry[0]))
            if ordered != batch and not (again := self._attempt(ordered, size, gang, number)).left:
                packing = again

        for position, count in packing.left.items():
            shape, _, like = batch[position]
            resources = like.resources
            if shape != like._shape:
                resources = {name: amount / UNIT for name, amount in shape[0]}
            demand = Demand(resources, count, like.selectors)
            why = explain(shape, self._types.values(), size + packing.launched, self._cap)
            self.unplaced.append(Unplaced(kind, demand, *why, gang))
            if kind != "task":
                return
        self._runs = packing.runs
        self.launched.update(packing.launched)
        self.needed.update(*packing.used)

    def _attempt(
        self, batch: Batch, size: Counter[str], gang: Gang | None, number: int | None
    ) -> Packing:
        needs = [self._layout.needs[shape] for shape, _, _ in batch]
        apart = gang is not None and gang.strategy == "STRICT_SPREAD"
        packing = Packing(self._layout, needs, (count for _, count, _ in batch), apart)
        packing.fill(self._runs, number)
        if packing.left:
            quota = Quota(self._types, size, self._cap)
            sound = {name: bin for name, bin in self._empty.items() if name not in self._failing}
            packing.launch(sound, quota)
            if packing.left and self._failing:
                packing.launch(self._empty, quota)
        return packing

    def _types_large_enough(self, shape: Shape) -> int:
        needs = [self._layout.needs[shape]]
        return sum(len(fitting_any([bin], needs)) for bin in self._empty.values())
