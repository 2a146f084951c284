import math
from pathlib import Path

import click
from attrs import evolve

from schedref.cli import _options
from schedref.conformance.formats import files
from schedref.simulation.queue import text
from schedref.simulation.queue.forecast import forecast, queues, read_policy
from schedref.simulation.queue.replay import Workers
from schedref.simulation.queue.requests import assign, read_log, read_mix

TOKENS = click.IntRange(1, 10**9)


@click.command("queue", context_settings={"show_default": True})
@click.argument("policy", metavar="POLICY", type=_options.FILE)
@click.argument("trace", metavar="LOG", type=_options.FILE)
@click.option("--workers", type=click.IntRange(1, 1000), default=4, help="How many prefill.")
@click.option(
    "--speed",
    type=click.FloatRange(0.001, 10**12),
    default=10_000,
    help="Tokens that one worker prefills in a second.",
)
@click.option("--batch-tokens", type=TOKENS, default=8192, help="max_num_batched_tokens.")
@click.option(
    "--classes",
    metavar="NAME=PART,...",
    help="Spread requests that name no class over these families or explicit classes.",
)
@click.option("--seed", type=int, default=0, help="For --classes.")
@click.option("--model", metavar="NAME", help="Put all requests under this model's profile.")
@click.option("--block-tokens", type=TOKENS, help="Tokens for each of hash_ids; else inferred.")
@click.option(
    "--deltas", is_flag=True, help="A later turn holds only what it adds (mooncake-delta)."
)
@click.option("--no-cache", is_flag=True, help="Count every token as uncached.")
@click.option("--dynamo", is_flag=True, help="Also show the run under Dynamo 1.6.1's credit rule.")
@_options.json_file
@click.option("--html", "html_file", type=_options.FILE, help="Also plot the run as a page.")
def queue(
    policy: Path,
    trace: Path,
    workers: int,
    speed: float,
    batch_tokens: int,
    classes: str | None,
    seed: int,
    model: str | None,
    block_tokens: int | None,
    deltas: bool,
    no_cache: bool,
    dynamo: bool,
    json_file: Path | None,
    html_file: Path | None,
) -> None:
    """Replay requests through a queue policy.

    POLICY is a Dynamo router policy file. LOG is a request log in Mooncake's format or in Dynamo's
    own, plain or gzipped.
    """
    if math.isnan(speed):
        raise click.BadParameter("not a number", param_hint="--speed")
    for path in filter(None, (json_file, html_file)):
        files.check_writable(path)
    file = read_policy(policy)
    log, warnings = read_log(trace, block_tokens, uses_cache=not no_cache, deltas=deltas)
    by_model = queues(policy, file, log, model)
    for profile, requests in by_model.values() if classes is not None else ():
        assign(requests, read_mix(classes or "", profile.families), seed)
    result = forecast(by_model, Workers(workers, speed, batch_tokens), show_dynamo=dynamo)
    result = evolve(result, warnings=(*warnings, *result.warnings))
    if json_file:
        files.write_json(json_file, result.plain())
    if html_file:
        from schedref.simulation.queue.page import render

        files.write_text(html_file, render(result))
    click.echo(text.tell(result))
