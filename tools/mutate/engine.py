"""Counts the mutants of the engine that its checks kill.

A mutant is put to the conformance cases that run its line, and then to the tests in tests/engine
that do. It dies of the first broken law, failed test, crash or hang. Those that change no behaviour
are listed with a reason in equivalent.toml, and do not count. The exit status is 1 if under 95%
die, or if that list is out of date. A run over the whole engine writes its table to docs/score.md.
"""

import gc
import json
import os
import signal
import sys
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import CodeType

import click

from schedref.conformance import registry
from schedref.conformance.errors import CannotJudge
from schedref.conformance.formats import files
from tools._pages import ROOT, fill
from tools.mutate.changes import Mutant, mutants_of
from tools.mutate.suite import CASE_CPU_SECONDS_MAX, TRIAL_CASES, Modules, Suite, watching
from tools.mutate.tests import Test, any_fails, recorded
from tools.mutate.trial import Tallies, common_options, each_alone, sampled
from tools.specs import table

ENGINE = ROOT / "engine"
EQUIVALENTS = ROOT / "tools" / "mutate" / "equivalent.toml"
PARTS = ("scheduling", "interface", "all")
GOAL_PERCENT = 95
FATES = KILLED, SURVIVED, UNREACHED, EQUIVALENT = "killed", "survived", "unreached", "equivalent"


class Trial:
    """A warm process, from which each mutant is forked."""

    def __init__(self, paths: list[Path], cases: int, tests: Path) -> None:
        names = [one.name for one in registry.components() if one.engine]
        self._suites = [suite for name in names if (suite := Suite(name, cases, paths)).reaching]
        self._modules = Modules()
        # In a process of its own, so that no test module here holds on to the unmutated engine.
        (self._tests,) = each_alone(lambda place: recorded(place, paths), [tests], 1, list[Test]())
        with watching(paths) as self._run_at_import:
            self._modules.reload({})
            registry.components(names)
        gc.freeze()
        cases_of = {suite: range(min(cases, TRIAL_CASES)) for suite in self._suites}
        if any(each_alone(lambda _: self._dies({}, cases_of, self._tests[:50]), [None], 1, True)):
            raise CannotJudge("the engine dies unmutated, once it is imported again")

    def fate(self, mutant: Mutant) -> str:
        lines = {(mutant.path, number) for number in mutant.lines}
        if not self._run_at_import.isdisjoint(lines):
            last = mutant.tree.body[-1].end_lineno or 0
            lines = {(mutant.path, number + 1) for number in range(last)}
        cases = {
            suite: sorted({number for line in lines for number in suite.reaching.get(line, ())})
            for suite in self._suites
        }
        tests = [test for test in self._tests if not test.lines.isdisjoint(lines)]
        if self._dies({mutant.path: mutant.code()}, cases, tests):
            return KILLED
        return SURVIVED if tests or any(cases.values()) else UNREACHED

    def _dies(
        self, codes: dict[Path, CodeType], cases: Mapping[Suite, Sequence[int]], tests: list[Test]
    ) -> bool:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        signal.setitimer(signal.ITIMER_PROF, CASE_CPU_SECONDS_MAX)
        try:
            self._modules.reload(codes)
            is_killed = any(suite.kills(numbers) for suite, numbers in cases.items() if numbers)
            return is_killed or any_fails(tests)
        except Exception:
            return True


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


def _tallies(fates: dict[Mutant, str]) -> Tallies:
    by_file: Tallies = defaultdict(Counter)
    for mutant, fate in fates.items():
        if not mutant.is_interface:
            by_file[_key(mutant)[0]][fate] += 1
    scheduling, everything = sum(by_file.values(), Counter[str]()), Counter(fates.values())
    return by_file | dict(
        zip(PARTS, (scheduling, everything - scheduling, everything), strict=True)
    )


def _table(tallies: Tallies) -> str:
    rows = (
        (file, *(str(tally[fate]) for fate in FATES), f"{_percent_killed(tally):.1f}%")
        for file, tally in tallies.items()
    )
    return table(("Part", *map(str.title, FATES), "Score"), rows)


@click.command(help=__doc__)
@click.argument("given", metavar="[ENGINE FILE]...", nargs=-1, type=Path)
@click.option("--cases", type=click.IntRange(min=1), default=500, show_default=True)
@click.option("--tests", type=Path, default=ROOT / "tests" / "engine", help="Run only these.")
@common_options
def engine(
    given: tuple[Path, ...],
    cases: int,
    tests: Path,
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
    mutants = sampled(mutants, sample, seed)
    try:
        trial = Trial(paths, cases, tests)
    except CannotJudge as error:
        raise click.ClickException(str(error)) from error
    ending = each_alone(trial.fate, mutants, workers, KILLED)
    with click.progressbar(ending, len(mutants), file=sys.stderr) as ended:
        fates = dict(zip(mutants, ended, strict=True))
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
        is_all = len(mutants) == number
        tried = "All of" if is_all else f"With seed {seed}, a random {len(mutants):,} of"
        rows = _table({part: tallies[part] for part in PARTS})
        fill("score.md", {"mutants": f"{tried} the {number:,} mutants.\n\n{rows}"})
    if json_file:
        files.write_json(json_file, tallies)
    raise SystemExit(int(bool(stale) or _percent_killed(tallies["all"]) < GOAL_PERCENT))
