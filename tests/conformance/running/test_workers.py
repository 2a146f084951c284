import os
import random

import pytest

from schedref.conformance.checking.batches import ATTEMPTS_MAX, spread
from schedref.conformance.errors import CannotJudge
from schedref.conformance.running.workers import Lost, Pool, Processes, in_order


class Unruly(Pool):
    """Answers in any order. A case's outcome is its own number."""

    size = 3

    def __init__(self, seed, answer):
        self.chance, self.answer, self.tasks, self.submitted = random.Random(seed), answer, [], 0

    def submit(self, number, task):
        self.tasks.append((number, task))
        self.submitted += 1
        assert len(self.tasks) <= self.size

    def collect(self):
        number, task = self.tasks.pop(self.chance.randrange(len(self.tasks)))
        return number, self.answer(self.chance, task)

    def close(self):
        pass


def lossy(chance, indices):
    return Lost("gone") if chance.random() < 0.02 else (list(indices), chance.random() / 4)


@pytest.mark.parametrize("cases", [0, 1, 2, 65, 2000])
def test_every_case_comes_once_and_in_order(cases):
    for seed in range(20):
        assert list(spread(Unruly(seed, lossy), range(cases))) == list(range(cases))


def test_a_batch_that_ends_every_worker_is_given_up():
    pool = Unruly(0, lambda chance, indices: Lost("out of memory"))
    with pytest.raises(CannotJudge, match="was lost: out of memory"):
        list(spread(pool, range(1)))
    assert pool.submitted == ATTEMPTS_MAX


def test_an_error_comes_after_the_results_before_it():
    def work(task):
        if task == 10:
            raise CannotJudge("broken")
        return task

    seen = []
    with pytest.raises(CannotJudge, match="broken"):
        seen.extend(in_order(Processes(work, 2), range(100)))
    assert seen == list(range(10))


def test_a_single_use_worker_leaves_nothing_to_the_next_even_if_it_dies():
    done = []

    def work(task):
        done.append(task)
        return os._exit(9) if task == 1 else done

    pool = Processes(work, 1, is_single_use=True)
    assert list(in_order(pool, range(3), if_lost="died")) == [[0], "died", [2]]
