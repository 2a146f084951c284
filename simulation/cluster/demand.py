"""Reads demand as the command line gives it: COUNT:CPU=1,GPU=0.5."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from attrs import evolve

from schedref.conformance.errors import InputError, reading
from schedref.invariants.text import count, listing, quantity
from schedref.model.reconciler.messages import Strategy, Work
from schedref.model.values import UNIT, Map
from schedref.simulation.cluster.cluster import Cluster, NodeType
from schedref.simulation.cluster.quantity import parse_quantity

TASKS_MAX = 1_000_000
SHAPES_MAX = 200
USUAL_NAMES = {"cpu": "CPU", "gpu": "GPU", "tpu": "TPU", "memory": "memory"}
COUNT = re.compile(r"[0-9]{1,20}|[0-9]{1,3}([,_][0-9]{3}){1,6}")
BYTE_UNITS = {"Ti": 2**40, "Gi": 2**30, "Mi": 2**20, "T": 10**12, "G": 10**9, "M": 10**6}


def counted(written: Iterable[str], cluster: Cluster, option: str) -> Counter[Map[str, int]]:
    counts: Counter[Map[str, int]] = Counter()
    for text in written:
        with reading(f"{option} {text[:200]}", ValueError):
            number, shape = _parse(text, _known(cluster))
        counts[shape] += number
    return counts


def joined(counts: Counter[Map[str, int]]) -> tuple[Work, ...]:
    """The most demanding come first, whatever order they were given in."""
    if counts.total() > TASKS_MAX or len(counts) > SHAPES_MAX:
        raise InputError(f"demand above the limit of {TASKS_MAX:,} tasks or {SHAPES_MAX} shapes")
    shapes = sorted(filter(None, +counts), key=_weight, reverse=True)
    return tuple(Work(counts[shape], shape) for shape in shapes)


def with_resources(cluster: Cluster, written: Iterable[str]) -> Cluster:
    """Each GROUP:NAME=AMOUNT,... completes a node type, and overrides what the file states."""
    given: dict[str, dict[str, int]] = {}
    names = dict.fromkeys(one.name for one in cluster.node_types)
    for text in written:
        group, _, pairs = map(str.strip, text.partition(":"))
        with reading(f"--resources {text[:200]}", ValueError):
            if group not in names:
                raise ValueError(f"expected GROUP:NAME=AMOUNT,..., with one of {listing(names)}")
            shape = _shape(pairs, _known(cluster))
            if any(amount % UNIT for amount in shape.values()):
                raise ValueError("a node has whole amounts")
        given.setdefault(group, {}).update({name: each // UNIT for name, each in shape.items()})

    def completed(one: NodeType) -> NodeType:
        if one.name not in given:
            return one
        return evolve(one, resources=one.resources | given[one.name], unstated="")

    head, *workers = map(completed, cluster.node_types)
    places = tuple(f".{name}.resources" for name in given)
    traps = (
        one
        for one in cluster.traps
        if one.name != "unstated-resources" or not one.place.endswith(places)
    )
    return evolve(cluster, head=head, workers=tuple(workers), traps=tuple(traps))


def _known(cluster: Cluster) -> set[str]:
    return {name for one in cluster.node_types for name in one.resources}


def _weight(shape: Mapping[str, int]) -> tuple[int, int, list[tuple[str, int]]]:
    return len(shape), sum(shape.values()), sorted(shape.items())


def _parse(text: str, known: set[str]) -> tuple[int, Map[str, int]]:
    written, colon, pairs = text.partition(":")
    if not colon or not COUNT.fullmatch(written.strip()):
        raise ValueError("expected COUNT:NAME=AMOUNT,..., such as 100:CPU=1,GPU=0.5")
    if not (number := int(written.replace(",", ""))):
        raise ValueError("the count must be at least 1")
    shape = _shape(pairs, known)
    if not any(shape.values()):
        raise ValueError("a task must ask for some resource")
    return number, Map({name: amount for name, amount in shape.items() if amount})


def _shape(pairs: str, known: set[str]) -> dict[str, int]:
    shape: dict[str, int] = {}
    for pair in pairs.strip().removesuffix(",").split(","):
        name, _, amount = (part.strip() for part in pair.rpartition("="))
        if not name:
            raise ValueError(f"expected NAME=AMOUNT, such as GPU=0.5, found {pair.strip()[:50]!r}")
        name = name if name in known else USUAL_NAMES.get(name.lower(), name)
        if name in shape:
            raise ValueError(f"{name} is given twice")
        units = parse_quantity(amount) * UNIT
        if 0 < units < 1:
            raise ValueError(f"{name}={amount} is below 0.0001, the least that Ray counts")
        shape[name] = int(units)
    return shape


def amount_text(name: str, amount: int) -> str:
    if name == "memory":
        for suffix, size in sorted(BYTE_UNITS.items(), key=lambda unit: -unit[1]):
            if amount and not amount % (size * UNIT):
                return f"{amount // (size * UNIT)}{suffix}"
    return quantity(amount)


def shape_text(amounts: Mapping[str, int]) -> str:
    return listing(f"{name}={amount_text(name, amounts[name])}" for name in sorted(amounts))


def work_text(work: Work, noun: str = "task") -> str:
    if not work.gang:
        return f"{count(work.count, noun)} of {shape_text(work.resources)}"
    strategy = "PACK or SPREAD" if work.gang is Strategy.PACK else work.gang.value
    bundles = " and ".join(f"{one.count:,} x {shape_text(one.resources)}" for one in work.shapes)
    return f"a {strategy} placement group of {bundles}"
