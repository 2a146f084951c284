"""Z3 confirms every shortcut that the prover takes while it works through real proofs.

Set SCHEDREF_CONFIRM_PATHS to try more than the first few paths of each.
"""

import functools
import os
from itertools import takewhile

import pytest
import z3

from schedref.conformance import registry
from schedref.invariants.proving import _formulas as formulas
from schedref.invariants.proving._facts import Facts
from schedref.invariants.proving.induction import Prover
from schedref.invariants.proving.proof import Subject
from schedref.invariants.proving.symbolic import either, paths

PATHS = int(os.environ.get("SCHEDREF_CONFIRM_PATHS", "30"))
MEANINGS = {
    "plus": lambda a, b: a + b,
    "minus": lambda a, b: a - b,
    "times": lambda a, b: a * b,
    "quotient": lambda a, b: a / b,
    "either": z3.If,
    "negation": z3.Not,
    "conjunction": z3.And,
    "at_most": lambda a, b: a <= b,
    "equal": lambda a, b: a == b,
}


def is_possible(*conditions):
    solver = z3.SimpleSolver()
    solver.add(*conditions)
    answer = solver.check()
    assert answer != z3.unknown
    return answer == z3.sat


def divisors(node):
    """The prover divides only by what the path has shown to be positive."""
    if node.kind == "sum":
        return [one for factors, _ in node.parts for f in factors for one in divisors(f)]
    inner = [one for part in node.parts if hasattr(part, "kind") for one in divisors(part)]
    return [node.parts[1], *inner] if node.kind == "quotient" else inner


@pytest.fixture
def mistakes(monkeypatch):
    """Turns the mode on. The list gets each shortcut that Z3 does not confirm."""
    found = []

    def confirm(name, meaning):
        shortcut = getattr(formulas, name)

        @functools.cache
        def confirmed(*nodes):
            result = shortcut(*nodes)
            given = [one for node in nodes for one in divisors(node)]
            given += nodes[1:] if name == "quotient" else ()
            plain = meaning(*(node.z3 for node in nodes))
            if is_possible(result.z3 != plain, *(one.z3 > 0 for one in given)):
                found.append((name, plain, result.z3))
            return result

        monkeypatch.setattr(formulas, name, confirmed)

    for name, meaning in MEANINGS.items():
        confirm(name, meaning)
    allows, truth, substitute, add = Facts.allows, Facts.truth, formulas.substitute, Facts.add

    @functools.cache
    def holds_with(assumed, formula):
        return is_possible(formula.z3, *(one.z3 for one in assumed))

    def confirmed_allows(facts, formula):
        answer = allows(facts, formula)
        if answer != holds_with(frozenset(facts.formulas), formula):
            found.append(("allows", formula.z3, answer))
        return answer

    def confirmed_truth(facts, formula):
        answer = truth(facts, formula)
        opposite = formulas.negation(formula) if answer else formula
        if answer is not None and holds_with(frozenset(facts.formulas), opposite):
            found.append(("truth", formula.z3, answer))
        return answer

    def confirmed_add(facts, formula):
        before = facts.known.copy()
        add(facts, formula)
        for one, is_true in facts.known.items() - before.items():
            if holds_with(frozenset(facts.formulas), formulas.negation(one) if is_true else one):
                found.append(("add", one.z3, is_true))

    @functools.cache
    def confirm_substitution(node, result, *pairs):
        plain = z3.substitute(node.z3, *((z3.Int(name), term.z3) for name, term in pairs))
        if not divisors(result) and is_possible(plain != result.z3):
            found.append(("substitute", plain, result.z3))

    def confirmed_substitute(node, terms):
        result = substitute(node, terms)
        confirm_substitution(node, result, *((name, terms[name]) for name in node.unknowns))
        return result

    monkeypatch.setattr(Facts, "allows", confirmed_allows)
    monkeypatch.setattr(Facts, "truth", confirmed_truth)
    monkeypatch.setattr(Facts, "add", confirmed_add)
    monkeypatch.setattr(formulas, "substitute", confirmed_substitute)
    return found


@pytest.mark.parametrize(
    ("name", "proof"),
    [("delay", None), ("queue", "three-classes"), ("coordinator", "sharing-in-subclusters")],
)
def test_z3_confirms_each_shortcut_of_a_proof(mistakes, name, proof):
    component = registry.component(name)
    features = frozenset(component.features)
    subject = Subject(
        component.model(), lambda config: component.ledger.open(config, features), features
    )
    chosen = next(one for one in component.proofs() if proof in (None, one.name))
    prover = Prover(chosen, subject, component.laws, budget_s=10**6)
    with subject.surroundings.taking_unknowns():
        list(takewhile(lambda _: prover.tested.total() < PATHS, prover))
    assert (mistakes, prover.refutations, bool(prover.tested)) == ([], {}, True)


def arithmetic(path):
    a, b = path.integer("a", -9, 9), path.integer("b", 1)
    smaller = either(a < b, a, b)
    return [bool(one) for one in (3 * a + 1 > 6 * b, a // b == 2, -2 * smaller <= 5, a % 4 != 3)]


def test_z3_confirms_each_shortcut_of_arithmetic(mistakes):
    assert len(list(paths(arithmetic))) > 4
    assert mistakes == []


def test_a_wrong_shortcut_is_noticed(mistakes, monkeypatch):
    plain_truth = Facts._plain_truth

    def hasty(facts, formula):
        is_bound = formula.kind == "at most" and formula.parts[1] == -3
        return False if is_bound else plain_truth(facts, formula)

    monkeypatch.setattr(Facts, "_plain_truth", hasty)
    list(paths(arithmetic))
    assert mistakes
