"""Models that break a law in a way that is easy for a prover to miss. None may be proved."""

import builtins
import functools
import itertools
import json
import operator
import sys
from numbers import Integral

import pytest
from attrs import evolve, field, frozen

from schedref.conformance import registry
from schedref.conformance.component import Fault
from schedref.conformance.exploring.prove import prove
from schedref.conformance.formats.report import Status
from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.delay import proofs
from schedref.invariants.delay.actions import DelayActions
from schedref.invariants.reconciler.proofs import PROOFS as OF_THE_RECONCILER
from schedref.model.delay.machine import Delay, State
from schedref.model.delay.messages import Decision, Wish
from schedref.model.reconciler.autoscaler import Autoscaler
from schedref.model.reconciler.machine import Staged

[INDUCTION] = proofs.PROOFS
FOLLOWS, NEVER_EARLY = "delay.follows-the-wish", "delay.never-early"
PROOFS = ()
INT, KIND_OF, SEVEN = int, type, 7
PASSES, TICKS = [0], itertools.count()


@pytest.fixture
def proved(monkeypatch):
    def result(machine, law, proof=INDUCTION):
        monkeypatch.setitem(globals(), "PROOFS", (proof,))
        component = evolve(
            registry.component(law.partition(".")[0]),
            proofs_at=f"{__name__}:PROOFS",
            faults=(Fault("edited", "", machine, ()),),
        )
        return prove(component, "edited", laws=[law], is_quick=True).results[0]

    return result


def succeeds(function):
    def tell(number):
        try:
            function(number)
        except BaseException:
            return False
        return True

    return tell


def matches(number):
    match number:
        case int():
            return True
    return False


def granting_too_many(is_plain):
    class Wrong(Delay):
        def grant(self, state, wish):
            is_wrong = is_plain(wish.replicas) and wish.replicas == 4242
            return 5000 if is_wrong else super().grant(state, wish)

    return Wrong


FOLLOWED = {
    "isinstance": lambda n: isinstance(n, int),
    "abstract class": lambda n: isinstance(n, Integral),
    "type": lambda n: type(n) is int,
    "aliases": lambda n: KIND_OF(n) is INT,
    "match": matches,
}
REFUSED = {
    "hasattr": lambda n: hasattr(n, "bit_length"),
    "own attribute": lambda n: not hasattr(n, "path"),
    "class": lambda n: n.__class__ is int,
    "name of the type": lambda n: type(n).__name__ == "int",
    "builtins": lambda n: builtins.type(n).__module__ == "builtins",
    "repr": lambda n: repr(n).isdigit(),
    "caught str": succeeds(str),
    "caught hash": succeeds(hash),
    "caught range": succeeds(range),
    "caught shift": succeeds(lambda n: n >> 1),
    "caught in C": succeeds(json.dumps),
    "method of int": succeeds(operator.methodcaller("__and__", 1)),
    "is": lambda n: n + 0 is n,
    "id": lambda n: id(n + 0) == id(n),
    "size": lambda n: sys.getsizeof(n) < 40,
}


@pytest.mark.parametrize("way", FOLLOWED)
def test_a_check_of_the_type_is_followed_as_for_an_integer(proved, way):
    result = proved(granting_too_many(FOLLOWED[way]), FOLLOWS)
    assert result.details["proofs"][0]["refuted_by"]["command.Wish replicas"] == 4242


@pytest.mark.parametrize("way", REFUSED)
def test_no_other_way_to_tell_an_unknown_is_proved(proved, way):
    assert proved(granting_too_many(REFUSED[way]), FOLLOWS).status is not Status.PASSED


def test_a_harmless_check_of_the_type_is_proved(proved):
    class Careful(Delay):
        def grant(self, state, wish):
            return super().grant(state, wish) if type(wish.replicas) is int else 5000

    assert proved(Careful, FOLLOWS).status is Status.PASSED


@frozen
class Counted(State):
    passes: int = field(default=0, eq=False)


def test_a_field_that_equality_ignores_is_part_of_the_state(proved):
    class Impatient(Delay):
        def start(self, config):
            return Counted(config, config.replicas)

        def step(self, state, command):
            new, reply = super().step(state, command)
            fields = new.config, new.replicas, new.direction, new.waited_ms
            return Counted(*fields, passes=state.passes + 1), reply

        def has_lasted(self, state):
            return state.passes > 1000 or super().has_lasted(state)

    def states(path, config):
        state, ledger = INDUCTION.states(path, config)
        return Counted(config, state.replicas, state.direction, state.waited_ms), ledger

    assert (
        "does not keep" in proved(Impatient, NEVER_EARLY, evolve(INDUCTION, states=states)).reason
    )


def in_the_machine(machine):
    machine.passes = getattr(machine, "passes", 0) + 1
    return machine.passes


def in_the_class(machine):
    type(machine).passes = getattr(machine, "passes", 0) + 1
    return machine.passes


def in_a_global(machine):
    globals()["passes"] = globals().get("passes", 0) + 1
    return globals()["passes"]


def in_a_list(machine):
    PASSES[0] += 1
    return PASSES[0]


def in_a_default(machine, seen=[]):  # noqa: B006 - that is the mistake
    seen.append(None)
    return len(seen)


def in_a_function(machine):
    in_a_function.passes = getattr(in_a_function, "passes", 0) + 1
    return in_a_function.passes


def in_a_library(machine):
    operator.passes = getattr(operator, "passes", 0) + 1
    return vars(operator).pop("passes") if operator.passes > 10**7 else 0


def in_a_closure():
    passes = 0

    def counted(machine):
        nonlocal passes
        passes += 1
        return passes

    return counted


@functools.cache
def box():
    return [0]


def in_a_cache(machine):
    box()[0] += 1
    return box()[0]


@pytest.mark.parametrize(
    "passes",
    [
        *(in_the_machine, in_the_class, in_a_global, in_a_list, in_a_default, in_a_function),
        *(in_a_library, in_a_closure(), in_a_cache, lambda machine: next(TICKS)),
    ],
)
def test_no_state_is_kept_outside_the_state(proved, passes):
    class Impatient(Delay):
        def has_lasted(self, state):
            return passes(self) > 10**6 or super().has_lasted(state)

    result = proved(Impatient, NEVER_EARLY)
    assert (result.status, "cannot be followed" in result.reason) == (Status.INCONCLUSIVE, True)


def test_every_outcome_that_the_model_allows_is_judged(proved):
    class Lenient(Delay):
        def outcomes(self, state, command):
            yield self.step(state, command)
            if command.replicas == 4242:
                yield State(state.config, 5000), Decision(5000)

    assert proved(Lenient, FOLLOWS).status is Status.FAILED


@pytest.mark.parametrize(
    "is_late",
    [
        lambda table: table.close().made > 150,
        lambda table: any(record.number > 150 for record in table.having()),
    ],
)
def test_a_counter_that_an_abstraction_drops_may_have_any_value(proved, monkeypatch, is_late):
    replicas = Autoscaler.replicas

    def too_many(self, table, group):
        return group.max_replicas + 1 if is_late(table) else replicas(self, table, group)

    monkeypatch.setattr(Autoscaler, "replicas", too_many)
    result = proved(Staged, "reconciler.limits-kept", OF_THE_RECONCILER[0])
    assert result.status is Status.FAILED


def test_the_shape_is_what_was_drawn(proved):
    wishes = Like(Wish, after_ms=OneOf(0, Span(5, 9)), flaw=OneOf(None, "nan_delay"))
    commands = DelayActions.within(Bounds(None, (wishes,)))
    result = proved(Delay, FOLLOWS, evolve(INDUCTION, commands=commands))
    assert result.details["proofs"][0]["shape"].endswith(
        "Commands: Wish(replicas=0.. | some, after_ms=0 | 5..9, flaw=None | nan_delay)."
    )


def test_the_result_gives_the_size(proved):
    coordinator = registry.component("coordinator")
    proof = next(one for one in coordinator.proofs() if one.name == "sharing-in-subclusters")
    result = proved(coordinator.model, "coordinator.cancel-releases", proof)
    assert result.reason == "proved for up to 1 job on 2 nodes, in runs of any length"
