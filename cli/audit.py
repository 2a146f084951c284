from pathlib import Path

import click

from schedref.audit import source, text
from schedref.audit.findings import Limits
from schedref.audit.outcome import audit
from schedref.cli import _options, _output
from schedref.conformance.formats import files
from schedref.conformance.views.ray_releases import Release
from schedref.invariants.text import listing
from schedref.model.reconciler.lifecycle import TIMEOUTS_MS, Status


def _timeouts_ms(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[Status, int]:
    statuses = {status.value: status for status in TIMEOUTS_MS}
    timeouts_ms = {}
    for pair in given:
        name, _, length = pair.upper().partition("=")
        if name not in statuses or not length.isdecimal() or len(length) > 9:
            raise click.BadParameter(
                f"expected STATUS=SECONDS, such as REQUESTED=1800, with one of {listing(statuses)}"
            )
        timeouts_ms[statuses[name]] = int(length) * 1000
    return timeouts_ms


@click.command("audit")
@click.argument("log", metavar="LOG")
@click.option("--ray-version", metavar="RELEASE", help="The release of Ray, if the log names none.")
@click.option(
    "--max-concurrent-launches",
    type=click.IntRange(min=1),
    metavar="N",
    help="The cluster's AUTOSCALER_MAX_CONCURRENT_LAUNCHES, which no log states.",
)
@click.option(
    "--upscaling-speed",
    type=click.IntRange(1, 10**6),
    metavar="N",
    help="For a log that lacks its start: 1000 on KubeRay, or 1 if Conservative.",
)
@click.option(
    "--timeout",
    "timeouts_ms",
    multiple=True,
    metavar="STATUS=SECONDS",
    callback=_timeouts_ms,
    help="A timeout that the cluster has changed. May be repeated.",
)
@_options.out
@_options.json_file
@click.option("--html", "html_file", type=_options.FILE, help="Also draw the timeline as a page.")
def command(
    log: str,
    ray_version: str | None,
    max_concurrent_launches: int | None,
    upscaling_speed: int | None,
    timeouts_ms: dict[Status, int],
    out: Path,
    json_file: Path | None,
    html_file: Path | None,
) -> None:
    """Say from the log of Ray's autoscaler why work waits, and judge the log.

    LOG is monitor.log or the output of `kubectl logs`, plain or gzipped; - is standard input.
    """
    _options.check_outputs(out, json_file, html_file)
    limits = Limits(upscaling_speed and upscaling_speed * 100, max_concurrent_launches)
    name = "standard input" if log == files.STANDARD_INPUT else log
    release = None if ray_version is None else Release.parse(ray_version)
    done = audit(source.read_lines(log), name, limits, timeouts_ms, release)
    done.report.write_traces(out)
    if json_file:
        done.report.write_json(json_file, out)
    if html_file:
        from schedref.audit.page import render

        files.write_text(html_file, render(done))
    click.echo(text.tell(done, out))
    _output.print_verdicts(done.report)
    _output.finish(*done.report.conclusion(strict=True))
