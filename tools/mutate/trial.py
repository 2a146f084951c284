"""What both kinds of mutant need: a sample, a process each, and a table of their fates."""

import os
import random
import resource
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from schedref.conformance.running.workers import Processes, in_order

Item = TypeVar("Item")
Result = TypeVar("Result")
Tallies = dict[str, Counter[str]]

MEMORY_BYTES_MAX = 3 * 2**30


def common_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--json", "json_file", type=Path, help="Also write the counts."),
        click.option("--workers", type=click.IntRange(min=1), default=os.cpu_count()),
        click.option("--seed", default=0, show_default=True, help="Decides the sample."),
        click.option("--sample", type=click.IntRange(min=0), help="Try only this many mutants."),
    ):
        command = option(command)
    return command


def sampled(items: list[Item], size: int | None, seed: int) -> list[Item]:
    """In their own order."""
    if size is None or size >= len(items):
        return items
    return [items[at] for at in sorted(random.Random(seed).sample(range(len(items)), size))]


def each_alone(
    work: Callable[[Item], Result], items: Sequence[Item], workers: int, if_lost: Result
) -> Iterator[Result]:
    """Each item gets a forked process. One that crashes, or that a timer ends, gives `if_lost`."""

    def limited(number: int) -> Result:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES_MAX, MEMORY_BYTES_MAX))
        return work(items[number])

    processes = Processes(limited, workers, is_single_use=True)
    return in_order(processes, range(len(items)), if_lost=if_lost)
