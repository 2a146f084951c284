"""Lemmas about deadlines of any growth, and about the choice among answers."""

import pytest
from attrs import evolve

from schedref.conformance import registry
from schedref.invariants.probe.laws import GROWING_ATTEMPTS
from schedref.invariants.proving.symbolic import Path, every
from schedref.model.probe.machine import ProbeRouter
from schedref.model.probe.messages import DAY_MS, Behaviour, Config
from schedref.model.probe.state import Replica, State
from schedref.model.values import Map


def _config(path: Path) -> Config:
    first_ms, longest_ms = (path.integer(name, 1, DAY_MS) for name in ("deadline", "maximum"))
    return Config(cache_ms=None, deadline_ms=first_ms, deadline_max_ms=longest_ms)


def _deadlines_stay_within(machine: ProbeRouter, path: Path) -> bool:
    config = _config(path)
    return machine.deadline_ms(config, path.integer("attempt")) <= config.longest_deadline_ms


def _deadline_reaches_maximum(machine: ProbeRouter, path: Path) -> bool:
    config = _config(path)
    return machine.deadline_ms(config, GROWING_ATTEMPTS) >= config.longest_deadline_ms


def _choice_has_room(machine: ProbeRouter, path: Path) -> bool:
    lengths = {name: path.integer(f"length {name}", 0, 1_000_000) for name in "ab"}
    limits = {name: path.integer(f"limit {name}", 1, 1_000_000) for name in "ab"}
    replicas = Map((name, Replica(limit, Behaviour())) for name, limit in limits.items())
    chosen = machine.best(evolve(State(Config(), replicas), members=frozenset("ab")), lengths)
    if chosen is None:
        return every(lengths[name] >= limits[name] for name in "ab")
    return lengths[chosen] < limits[chosen]


@pytest.mark.parametrize(
    "claim", [_deadlines_stay_within, _deadline_reaches_maximum, _choice_has_room]
)
def test_a_lemma_holds(counterexample, claim):
    machine = registry.component("probe").model()
    assert counterexample(lambda path: claim(machine, path)) is None
