from contextlib import closing
from pathlib import Path

import click

from schedref.cli import _coverage, _defects, _options, _output
from schedref.conformance.checking.baseline import baseline_spec
from schedref.conformance.checking.campaign import Campaign
from schedref.conformance.checking.plan import Plan
from schedref.conformance.errors import InputError
from schedref.conformance.formats import known_failing
from schedref.conformance.views import defects
from schedref.conformance.views.junit import write_junit


@click.command("check", cls=_options.WithProgram)
@_options.components
@_options.target
@_options.python
@click.option("--seed", type=int, default=0, show_default=True, help="Decides the cases.")
@click.option(
    "--budget",
    type=_options.SECONDS,
    help="Search time per component. All its work takes at most 3 times that.  "
    "[default: 10, pool 5; longer if a pass needs more cases]",
)
@click.option("--cases", type=click.IntRange(min=0), help="Generated cases per component.")
@click.option("--workers", type=_options.WORKERS, help="Processes that run cases.")
@click.option("--cluster", metavar="ADDRESS", help="Run cases on this Ray cluster.")
@click.option("--law", "laws", metavar="PATTERN", multiple=True, help="Judge only these laws.")
@click.option("--no-scenarios", is_flag=True, help="Search only; leave the scenario files out.")
@click.option("--strict", is_flag=True, help="Fail on a broken `should` too.")
@click.option(
    "--baseline",
    metavar="OLD",
    help="Fail only for what OLD does not break: the old interpreter, or a program's old command.",
)
@click.option("--known-failing", "known", type=_options.FILE, help="What must still fail.")
@click.option("--write-known-failing", "to_list", type=_options.FILE, help="List what fails now.")
@click.option("--coverage", is_flag=True, help="Tell which of the target's branches were reached.")
@click.option(
    "--coverage-of",
    "measured",
    metavar="FILE[:FUNCTION]",
    multiple=True,
    help="The same, for the code that fits this pattern.",
)
@click.option("--verbose", is_flag=True, help="Tell every trace, and list every law.")
@_options.out
@_options.json_file
@click.option("--junit", type=_options.FILE, help="Also write the result as JUnit XML.")
def command(
    names: tuple[str, ...],
    target: str | None,
    python: str | None,
    program: tuple[str, ...],
    seed: int,
    budget: float | None,
    cases: int | None,
    workers: int | None,
    cluster: str | None,
    laws: tuple[str, ...],
    no_scenarios: bool,
    strict: bool,
    baseline: str | None,
    known: Path | None,
    to_list: Path | None,
    coverage: bool,
    measured: tuple[str, ...],
    verbose: bool,
    out: Path,
    json_file: Path | None,
    junit: Path | None,
) -> None:
    """Judge an implementation against the laws."""
    spec = _options.target_spec(target, python, program)
    old = None if baseline is None else baseline_spec(spec, baseline)
    if old and (known or to_list):
        raise InputError("give either --baseline or a known-failing list, not both")
    if known and to_list:
        raise InputError("give either --known-failing or --write-known-failing, not both")
    _options.check_distinct(out, json_file, junit, known)
    _options.check_outputs(out, json_file, junit, to_list)
    listed = known or (to_list if to_list and to_list.is_file() else None)
    # Only such a list is ever written over.
    expected = known_failing.read(listed) if listed else frozenset()
    plan = Plan(
        seed=seed,
        budget_seconds=budget,
        cases=cases,
        scenarios=not no_scenarios,
        laws=laws,
        defects=expected,
        coverage=measured if coverage or measured else None,
    )
    campaign = Campaign(spec, names, plan, old, strict=strict)
    teller = _defects.Teller(out, spec.replay_command, expected, strict=strict)
    campaign.on_progress, campaign.on_found = teller.progress.update, teller.tell_so_far
    with closing(teller.progress):
        report = campaign.run(workers, cluster)
    if to_list:
        expected = frozenset() if campaign.ending else known_failing.write(to_list, report)
    known_failing.mark(report, expected)
    entries = defects.entries(report, out)
    report.facts["defects"] = [entry.plain() for entry in entries]
    report.write_traces(out)
    if junit:
        write_junit(junit, report, out, spec.replay_command, strict=strict)
    if json_file:
        report.write_json(json_file, out)
    if campaign.has_judged:
        _coverage.print_coverage(report)
        teller.tell_the_rest(report, entries, verbose=verbose)
        _output.write_pages(report, out, spec.replay_command)
    if campaign.ending:
        raise campaign.ending
    _output.finish(*report.conclusion(strict=strict))
