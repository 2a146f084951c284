"""Abstract reachability must find every abstraction, however many steps away."""

from schedref.invariants.law import HELD, Breach, Law, Level
from schedref.invariants.proving.induction import Prover, Subject
from schedref.invariants.proving.proof import AbstractReachability
from schedref.model.machine import Machine

LAW = Law("echoes", Level.MUST, "", "", lambda e: HELD if e.reply == e.command else Breach("", ""))
PHASES = 40


class Echo(Machine):
    """Goes round its phases, and adds up what it is told."""

    def __init__(self, wrong_in=None):
        self.wrong_in = wrong_in

    def start(self, config):
        return 0, 0

    def step(self, state, command):
        phase, total = state
        is_wrong = phase == self.wrong_in and total == 987_654
        return ((phase + 1) % PHASES, total + command), command + is_wrong


class Forgetful:
    def record(self, command, reply):
        return self


def proved(
    machine, abstraction=lambda state, ledger: state[0], total=lambda path: path.integer("total")
):
    proof = AbstractReachability(
        name="",
        laws=(LAW.name,),
        invariant="",
        config=lambda path: None,
        abstraction=abstraction,
        states=lambda path, phase: ((phase, total(path)), Forgetful()),
        commands=lambda path, state, ledger: path.integer("amount"),
    )
    subject = Subject(machine, lambda config: Forgetful())
    prover = Prover(proof, subject, [LAW], 60)
    with subject.surroundings.taking_unknowns():
        list(prover)
    return prover


def test_a_sound_machine_is_judged_in_every_phase():
    prover = proved(Echo())
    assert (prover.refutations, prover.inconclusive_reason(LAW.name), prover.tested[LAW.name]) == (
        {},
        "",
        PHASES,
    )


def test_one_wrong_value_in_the_last_phase_is_refuted():
    assert proved(Echo(wrong_in=PHASES - 1)).refutations[LAW.name].values["total"] == 987_654


def test_an_abstraction_that_keeps_an_amount_proves_nothing():
    assert proved(Echo(), lambda state, ledger: state[0] + state[1]).inconclusive_reason(LAW.name)


def test_a_counter_that_the_abstraction_drops_must_be_drawn_as_an_unknown():
    prover = proved(Echo(wrong_in=1), total=lambda path: 0)
    assert "does not keep" in prover.refutations[LAW.name].reason
