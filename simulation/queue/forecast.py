"""What a policy does to a request log: the figures for each class, and what to beware of."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attrs import asdict, evolve, frozen

from schedref.conformance.errors import InputError, reading
from schedref.engine import PolicyFile, PolicyFileError, PolicyProfile, PolicyQueue
from schedref.invariants.text import count, listing
from schedref.simulation.queue.dynamo_rule import DynamoRuleQueue
from schedref.simulation.queue.replay import Replay, Run, Skew, Tally, Workers
from schedref.simulation.queue.requests import Request

PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
NAMES_SHOWN = 5
MODELS_MAX = 1000
# By model: its profile, and its requests.
Queues = dict[str, tuple[PolicyProfile, list[Request]]]


@frozen
class Forecast:
    workers: Workers
    requests: int
    ours: Run
    # Only if it was asked for.
    dynamo: Run | None
    warnings: tuple[str, ...]

    def runs(self) -> Iterator[tuple[str, Run]]:
        yield "Deficit round robin", self.ours
        if self.dynamo:
            yield "Dynamo 1.6.1's credit rule", self.dynamo

    def plain(self) -> dict[str, Any]:
        return {
            "format": 1,
            "requests": self.requests,
            "workers": asdict(self.workers),
            **_plain(self.ours),
            **({"dynamo": _plain(self.dynamo)} if self.dynamo else {}),
            "warnings": list(self.warnings),
        }


def _plain(run: Run) -> dict[str, Any]:
    classes = figures(run)
    return {"duration_s": run.duration_s, "weights_hold": not run.worst_skew, "classes": classes}


def figures(run: Run) -> dict[str, dict[str, Any]]:
    """By class. Shares are fractions of uncached tokens, and None where there were none."""
    return {name: _figures(tally, run) for name, tally in run.tallies.items()}


def _figures(tally: Tally, run: Run) -> dict[str, Any]:
    rivals = [each for each in run.tallies.values() if each.model == tally.model]
    served = sum(each.served_tokens for each in rivals)
    contested = sum(each.contested_tokens for each in rivals)
    return {
        "quantum": tally.quantum,
        "weight": tally.quantum / sum(each.quantum for each in rivals),
        "requests": tally.requests,
        "rejected": tally.rejected,
        "served_tokens": tally.served_tokens,
        "share": tally.served_tokens / served if served else None,
        "contested_due": tally.due_tokens / contested if contested else None,
        "contested_share": tally.contested_tokens / contested if contested else None,
        "wait_s": _percentiles(sorted(tally.waits_s)),
        "first_token_s": _percentiles(sorted(tally.first_tokens_s)),
    }


def _percentiles(waits_s: list[float]) -> dict[str, float | None]:
    """By nearest rank."""
    return {
        label: waits_s[math.ceil(len(waits_s) * percent / 100) - 1] if waits_s else None
        for label, percent in PERCENTILES.items()
    }


def read_policy(path: Path) -> PolicyFile:
    try:
        return PolicyFile.read(path)
    except PolicyFileError as error:
        raise InputError(str(error)) from error


def queues(path: Path, policy: PolicyFile, requests: list[Request], model: str | None) -> Queues:
    """As in Dynamo, each model has a queue of its own. A given `model` takes all requests."""
    by_model: dict[str, list[Request]] = {}
    for request in requests:
        by_model.setdefault(model or request.record.model, []).append(request)
    if len(by_model) > MODELS_MAX:
        raise InputError(f"the log has more than the limit of {MODELS_MAX} models")
    for own in by_model.values():
        lines = {request.record.line for request in own}
        for stray in (r.record for r in own if any(one.to not in lines for one in r.after)):
            raise InputError(
                f"line {stray.line} of the log waits for a request to another model, which is not "
                "simulated; give --model to put all into one queue"
            )
    # A model that the log names, and the policy does not, gets the root profile, as in Dynamo.
    falls_back = model is None and policy.root
    names = {name: name if name in policy.models or not falls_back else "" for name in by_model}
    with reading(path):
        return {name: (_profile(policy, names[name] or None), by_model[name]) for name in names}


def _profile(policy: PolicyFile, model: str | None) -> PolicyProfile:
    if model is None and not policy.root and len(policy.models) == 1:
        [model] = policy.models
    if model in policy.models or (model is None and policy.root):
        return policy.profile(model)
    # Dynamo would fall back in silence, which would hide a mistyped name here.
    choices = [f"--model {name}" for name in policy.models] + ["no --model"] * bool(policy.root)
    if not choices:
        raise InputError("it has no policy_classes, so there is nothing to simulate")
    cause = f"no profile for model {model!r}" if model else "it has a profile for each model"
    raise InputError(f"{cause}; give one of: {listing(choices)}")


def forecast(queues: Queues, workers: Workers, *, show_dynamo: bool) -> Forecast:
    ours, dynamos, warnings = {}, {}, []
    for model, (profile, requests) in queues.items():
        ours[model] = Replay(profile, workers, PolicyQueue).run(requests)
        dynamos[model] = dynamo = Replay(profile, workers, DynamoRuleQueue).run(requests)
        found = [*_about_the_inputs(profile, requests, ours[model])]
        if dynamo.worst_skew:
            hint = "" if show_dynamo else " Add --dynamo to see that run."
            found.append(_about_skew(dynamo, dynamo.worst_skew) + hint)
        warnings += [f"For {model}: " * (len(queues) > 1) + warning for warning in found]
    if len(queues) > 1:
        models = count(len(queues), "model")
        warnings.append(f"The log has {models}. Each has its own queue and as many workers.")
    total = sum(len(requests) for _, requests in queues.values())
    shown = _joined(dynamos) if show_dynamo else None
    return Forecast(workers, total, _joined(ours), shown, tuple(warnings))


def _joined(runs: dict[str, Run]) -> Run:
    """With several models, each class is named after its model too."""
    tallies = {
        f"{model}/" * (len(runs) > 1) + name: evolve(tally, model=model)
        for model, run in runs.items()
        for name, tally in run.tallies.items()
    }
    skew = next((run.worst_skew for run in runs.values() if run.worst_skew), None)
    return Run(tallies, max(run.duration_s for run in runs.values()), skew)


def _about_the_inputs(profile: PolicyProfile, requests: list[Request], run: Run) -> Iterator[str]:
    names = {request.record.requested for request in requests}
    if unknown := sorted(name for name in names if name and name not in profile.families):
        yield (
            f"The log has {count(len(unknown), 'class name')} that the policy has as no family "
            f"or explicit class ({listing(unknown[:NAMES_SHOWN])}). Those requests go to the "
            f"default family, {profile.default_family}."
        )
    if names == {""} and len(profile.families) > 1:
        yield (
            f"The log names no classes, so all of it goes to {profile.default_family}. "
            f"Spread it with --classes {','.join(profile.families)}."
        )
    never_wait = [
        each.name for each in profile.classes if each.busy_tokens is each.busy_fraction is None
    ]
    if never_wait:
        yield (
            "Without a prefill_busy_threshold a class waits at the workers and not in the queue, "
            f"so its quantum has no effect: {listing(never_wait)}."
        )
    elif len(profile.classes) > 1 and not any(t.contested_tokens for t in run.tallies.values()):
        yield "No two classes ever competed, so the quanta had no effect."


def _about_skew(run: Run, skew: Skew) -> str:
    quanta = run.tallies[skew.behind].quantum, run.tallies[skew.ahead].quantum
    got = skew.behind_tokens / (skew.behind_tokens + skew.ahead_tokens)
    return (
        f"Under Dynamo 1.6.1's credit rule the weights would not hold. In one stretch in which "
        f"{skew.behind} and {skew.ahead} could both run, {skew.behind} would get {got:.1%} of "
        f"their {skew.behind_tokens + skew.ahead_tokens:,} tokens, where quanta of "
        f"{quanta[0]}:{quanta[1]} promise {quanta[0] / sum(quanta):.1%}."
    )
