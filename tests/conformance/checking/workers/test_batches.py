import random

import pytest

from schedref.conformance.checking.workers.batches import ATTEMPTS_MAX, InOrder, Lost, Pool
from schedref.conformance.errors import CannotJudge


class Unruly(Pool):
    """Answers in any order, often in part. A case's outcome is its own number."""

    size = 3

    def __init__(self, seed, answer):
        self.chance, self.answer, self.batches, self.submitted = random.Random(seed), answer, [], 0

    def submit(self, indices):
        self.batches.append(indices)
        self.submitted += 1
        assert len(self.batches) <= self.size

    def collect(self):
        indices = self.batches.pop(self.chance.randrange(len(self.batches)))
        return indices, self.answer(self.chance, indices)

    def close(self):
        pass


def lossy(chance, indices):
    return Lost("gone") if chance.random() < 0.03 else list(indices[: chance.randint(1, 80)])


@pytest.mark.parametrize("cases", [0, 1, 2, 65, 2000])
def test_every_case_comes_once_and_in_order(cases):
    for seed in range(20):
        spread = InOrder(Unruly(seed, lossy), range(cases))
        spread.warm_up()
        assert list(spread.outcomes()) == list(range(cases))


def test_a_batch_that_ends_every_worker_is_given_up():
    pool = Unruly(0, lambda chance, indices: Lost("out of memory"))
    with pytest.raises(CannotJudge, match=r"were lost .* out of memory"):
        list(InOrder(pool, range(1)).outcomes())
    assert pool.submitted == ATTEMPTS_MAX


def test_an_error_comes_after_the_cases_before_it():
    def answer(chance, indices):
        return [CannotJudge("broken") if index == 100 else index for index in indices]

    seen = []
    with pytest.raises(CannotJudge, match="broken"):
        seen.extend(InOrder(Unruly(0, answer), range(1000)).outcomes())
    assert seen == list(range(100))
