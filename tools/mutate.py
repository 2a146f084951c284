"""Changes the engine in small wrong ways, in memory, and counts the changes that the laws catch.

The only test is `schedref check --strict --cases N` on the engine, without its timed cases. A
mutant dies of a broken law, a crash or a hang. Those that change no behaviour are listed with a
reason in equivalent-mutants.toml, and do not count. The exit status is 1 if under 95% die, or if
that list is out of date. A run over the whole engine writes its table to docs/score.md.
"""

import gc
import json
import os
import random
import resource
import signal
import sys
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import click

from schedref.conformance import registry
from schedref.conformance.errors import CannotJudge
from schedref.conformance.formats import files
from schedref.conformance.running.workers import Processes, in_order
from tools._mutants import Mutant, mutants_of
from tools._pages import ROOT, fill
from tools._suite import CASE_CPU_SECONDS_MAX, TRIAL_CASES, Modules, Suite, watching
from tools.specs import table

ENGINE = ROOT / "engine"
EQUIVALENTS = ROOT / "tools" / "equivalent-mutants.toml"
PARTS = ("scheduling", "interface", "all")
GOAL_PERCENT = 95
MEMORY_BYTES_MAX = 3 * 2**30
FATES = KILLED, SURVIVED, UNREACHED, EQUIVALENT = "killed", "survived", "unreached", "equivalent"

# For each suite, the numbers of some of its cases.
Cases = Mapping[Suite, Sequence[int]]


class Trial:
    """A warm process, from which each mutant is forked."""

    def __init__(self, paths: list[Path], cases: int) -> None:
        names = [one.name for one in registry.components() if one.engine]
        self._suites = [suite for name in names if (suite := Suite(name, cases, paths)).reaching]
        self._modules = Modules()
        with watching(paths) as self._run_at_import:
            self._modules.reload({})
            registry.components(names)
        gc.freeze()
        everything = {suite: range(min(cases, TRIAL_CASES)) for suite in self._suites}
        if any(_deaths(lambda number: self._dies(None, everything), 1, 1)):
            raise CannotJudge("the engine dies unmutated, once it is imported again")

    def fates(self, mutants: Iterable[Mutant], workers: int) -> Iterator[tuple[Mutant, str]]:
        reached = []
        for mutant in mutants:
            if cases := self._cases_that_reach(mutant):
                reached.append((mutant, cases))
            else:
                yield mutant, UNREACHED
        deaths = _deaths(lambda number: self._dies(*reached[number]), len(reached), workers)
        for has_died, (mutant, _) in zip(deaths, reached, strict=True):
            yield mutant, KILLED if has_died else SURVIVED

    def _cases_that_reach(self, mutant: Mutant) -> Cases:
        lines = [(mutant.path, number) for number in mutant.lines]
        if not self._run_at_import.isdisjoint(lines):
            users = [one for one in self._suites if mutant.path in dict(one.reaching.keys())]
            return {suite: range(len(suite.recordings)) for suite in users or self._suites}
        reached = {
            suite: sorted({number for line in lines for number in suite.reaching.get(line, ())})
            for suite in self._suites
        }
        return {suite: numbers for suite, numbers in reached.items() if numbers}

    def _dies(self, mutant: Mutant | None, cases: Cases) -> bool:
        self._modules.reload({mutant.path: mutant.code()} if mutant else {})
        return any(suite.kills(numbers) for suite, numbers in cases.items())


def _deaths(dies: Callable[[int], bool], total: int, workers: int) -> Iterator[bool]:
    """Tries each number in a process of its own. One that is lost has died."""

    def work(number: int) -> bool:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES_MAX, MEMORY_BYTES_MAX))
        signal.setitimer(signal.ITIMER_PROF, CASE_CPU_SECONDS_MAX)
        return dies(number)

    return in_order(Processes(work, workers, is_single_use=True), range(total), if_lost=True)


def _engine_files(given: Iterable[Path]) -> list[Path]:
    ours = [path for path in sorted(ENGINE.rglob("*.py")) if ENGINE / "ray" not in path.parents]
    chosen = []
    for place in given:
        if not (inside := [path for path in ours if path.is_relative_to(place.resolve())]):
            raise click.UsageError(f"{place} is no part of engine/, or is in engine/ray/")
        chosen += inside
    return list(dict.fromkeys(chosen)) or ours


def _key(mutant: Mutant) -> tuple[str, str]:
    return str(mutant.path.relative_to(ROOT)), mutant.name


def _listed(paths: list[Path]) -> set[tuple[str, str]]:
    tables = tomllib.loads(files.read_text(EQUIVALENTS))
    return {(file, name) for file in tables if ROOT / file in paths for name in tables[file]}


def _percent_killed(tally: Counter[str]) -> float:
    counted = tally.total() - tally[EQUIVALENT]
    return 100 * tally[KILLED] / counted if counted else 100


def _tallies(fates: dict[Mutant, str]) -> dict[str, Counter[str]]:
    by_file: dict[str, Counter[str]] = defaultdict(Counter)
    for mutant, fate in fates.items():
        if not mutant.is_interface:
            by_file[_key(mutant)[0]][fate] += 1
    scheduling, everything = sum(by_file.values(), Counter[str]()), Counter(fates.values())
    return by_file | dict(
        zip(PARTS, (scheduling, everything - scheduling, everything), strict=True)
    )


def _table(tallies: dict[str, Counter[str]]) -> str:
    rows = (
        (file, *(str(tally[fate]) for fate in FATES), f"{_percent_killed(tally):.1f}%")
        for file, tally in tallies.items()
    )
    return table(("Part", *map(str.title, FATES), "Score"), rows)


@click.command(help=__doc__)
@click.argument("given", metavar="[ENGINE FILE]...", nargs=-1, type=Path)
@click.option("--cases", type=click.IntRange(min=1), default=1000, show_default=True)
@click.option("--sample", type=click.IntRange(min=1), help="Try only this many mutants.")
@click.option("--seed", default=0, show_default=True, help="Decides the sample.")
@click.option("--workers", type=click.IntRange(min=1), default=os.cpu_count())
@click.option("--json", "json_file", type=Path, help="Also write the counts for each file.")
def main(
    given: tuple[Path, ...],
    cases: int,
    sample: int | None,
    seed: int,
    workers: int,
    json_file: Path | None,
) -> None:
    paths = _engine_files(given)
    mutants = [mutant for path in paths for mutant in mutants_of(path)]
    listed = _listed(paths)
    stale = listed.difference(map(_key, mutants))
    number = len(mutants)
    if sample and sample < number:
        mutants = sorted(random.Random(seed).sample(mutants, sample), key=mutants.index)
    try:
        trial = Trial(paths, cases)
    except CannotJudge as error:
        raise click.ClickException(str(error)) from error
    fates = dict.fromkeys(mutants, UNREACHED)
    with click.progressbar(trial.fates(mutants, workers), len(mutants), file=sys.stderr) as ended:
        fates.update(ended)
    for mutant in mutants:
        if _key(mutant) in listed and fates[mutant] == KILLED:
            stale.add(_key(mutant))
        elif _key(mutant) in listed:
            fates[mutant] = EQUIVALENT
    for file, name in sorted(stale):
        click.echo(f"{file}: listed as equivalent, but killed or gone: {json.dumps(name)}")
    for mutant, fate in fates.items():
        if fate in (SURVIVED, UNREACHED):
            file, name = _key(mutant)
            part = " (interface)" if mutant.is_interface else ""
            click.echo(f"{file}:{mutant.node.lineno}: {fate}{part}: {json.dumps(name)}")
    tallies = _tallies(fates)
    click.echo(f"\n{_table(tallies)}")
    if not given:
        tried = f"A random {len(mutants):,} of" if len(mutants) < number else "All of"
        rows = _table({part: tallies[part] for part in PARTS})
        fill("score.md", {"mutants": f"{tried} the {number:,} mutants.\n\n{rows}"})
    if json_file:
        files.write_json(json_file, tallies)
    raise SystemExit(int(bool(stale) or _percent_killed(tallies["all"]) < GOAL_PERCENT))


if __name__ == "__main__":
    main()
