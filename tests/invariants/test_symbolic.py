"""Unknown integers must behave as Python's do, and a proof must be able to fail."""

import operator
import random
from itertools import product
from types import SimpleNamespace

import pytest
import z3

from schedref.invariants.proving.symbolic import either, every, implies, paths, some


def tried(claim):
    found, undecided = [], ""
    try:
        list(paths(lambda path: found.append(path.refute(claim(path)))))
    except Exception as error:
        undecided = repr(error)
    refuted_by = next((values for values in found if values is not None), None)
    return SimpleNamespace(paths=len(found), refuted_by=refuted_by, undecided=undecided)


def is_proved(outcome):
    return outcome.paths and outcome.refuted_by is None and not outcome.undecided


def exactly(path, name, value):
    return path.integer(name, value, value)


@pytest.mark.parametrize("name", "add sub mul floordiv mod lt le gt ge eq ne".split())  # noqa: SIM905
def test_operators_agree_with_python(name):
    operation = getattr(operator, name)
    for a, b in product((-7, 0, 3), (-2, 3)):

        def claim(path, a=a, b=b):
            x, y = exactly(path, "x", a), exactly(path, "y", b)
            results = operation(x, y), operation(a, y), operation(x, b)
            if isinstance(expected := operation(a, b), bool):
                return all(bool(result) == expected for result in results)
            return every(result == expected for result in results)

        assert is_proved(tried(claim)), (a, b)


def test_every_path_is_taken():
    def claim(path):
        low, middle, high = sorted(path.integer(name, None) for name in "abc")
        return (low <= middle) & (middle <= high)

    outcome = tried(claim)
    assert is_proved(outcome)
    assert outcome.paths >= 6


def test_a_single_bad_value_is_found():
    def claim(path):
        amount = path.integer("amount")
        return (0 if amount * 3 == 3 * 10**20 else amount) == amount

    assert tried(claim).refuted_by == {"amount": 10**20}


def test_connectives_do_not_fork():
    def claim(path):
        a, b = path.integer("a"), path.integer("b")
        return every([some([a < b, a >= b]), implies(a > b, a > 0), implies(False, False)])

    outcome = tried(claim)
    assert (is_proved(outcome), outcome.paths) == (True, 1)
    assert tried(lambda path: implies(path.integer("a") < 1, False)).refuted_by == {"a": 0}


def test_truths_compare_by_value():
    def claim(path):
        a = path.integer("a")
        return ((a > 0) == (a >= 1)) & ((a > 0) != (a == 0))

    assert is_proved(tried(claim))
    assert tried(lambda path: (path.integer("a") > 0) != (path.integer("a") >= 1)).refuted_by


def test_a_flag_covers_both_values():
    assert tried(lambda path: path.flag("on")).refuted_by == {"on": 0}
    assert tried(lambda path: not path.flag("on")).refuted_by == {"on": 1}


def test_contradictory_assumptions_prove_nothing():
    def claim(path):
        path.assume(path.integer("a") < 0)
        return True

    assert tried(claim).paths == 0


def test_empty_bounds_prove_nothing():
    assert tried(lambda path: path.integer("a", 2, 1) == 7).paths == 0


def test_an_unknown_answer_proves_nothing(monkeypatch):
    monkeypatch.setattr(z3.Solver, "check", lambda *arguments: z3.unknown)
    assert "Undecided" in tried(lambda path: path.integer("never asked before") > 5).undecided


def test_a_claim_that_raises_proves_nothing():
    assert "ZeroDivisionError" in tried(lambda path: 1 // path.integer("a") >= 0).undecided


def test_an_unknown_cannot_be_a_key():
    assert "cannot be a key" in tried(lambda path: path.integer("a") in {1}).undecided


def test_an_unknown_with_few_values_takes_each_of_them():
    assert tried(lambda path: path.integer("a", 0, 3) not in {2}).refuted_by == {"a": 2}
    assert tried(lambda path: len(range(path.integer("a", 0, 3))) < 4).paths == 4


def test_an_unknown_cannot_become_a_name():
    assert "into words" in tried(lambda path: f"{path.integer('a')}" != "7").undecided


def test_a_loop_without_a_bound_proves_nothing():
    def claim(path):
        left = path.integer("a")
        while left > 0:
            left -= 1
        return True

    assert "loop" in tried(claim).undecided


def test_paths_split_the_values_just_as_python_does():
    """Random programs, against trying every input."""
    comparisons = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]

    def program(seed, a, b):
        pick = random.Random(seed).choice
        values, outcome = [a, b, a - b], []
        for _ in range(5):
            one, other, k = pick(values), pick(values), pick([-3, -2, 2, 3])
            larger = either(one > other, one, other)
            values.append(pick([one * k + 1, one // k, one % k, one * other, one + other, larger]))
            outcome.append(bool(pick(comparisons)(values[-1] * pick([1, -2]), pick([other, k]))))
        return tuple(outcome)

    for seed in range(40):
        seen = []

        def claim(path, seed=seed, seen=seen):
            seen.append(program(seed, path.integer("a", -4, 4), path.integer("b", -4, 4)))
            return True

        assert is_proved(tried(claim))
        inputs = product(range(-4, 5), repeat=2)
        assert sorted(seen) == sorted({program(seed, a, b) for a, b in inputs}), seed
