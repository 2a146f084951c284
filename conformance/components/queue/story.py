"""The policy queue in plain words."""

from collections.abc import Iterable

from schedref.conformance.component import Narrator
from schedref.invariants.fields import phrase
from schedref.invariants.queue.laws import describe_refusal
from schedref.invariants.text import count, listing
from schedref.model.queue.messages import Config, PolicyClass, Reply, View


def _those(parts: Iterable[tuple[object, str]]) -> list[str]:
    return [words for applies, words in parts if applies]


def _class(own: PolicyClass, config: Config) -> str:
    is_hosted = not config.bare
    share = f"{own.busy_quarters}/4 of a batch of {config.batch_tokens:,}"
    details = _those(
        [
            (True, f"quantum {own.quantum:,}"),
            (own.policy != "fcfs", own.policy.upper()),
            (is_hosted and own.busy_tokens == 0, "waits for an idle worker"),
            (is_hosted and own.busy_tokens, f"waits above a load of {own.busy_tokens}"),
            (is_hosted and own.busy_quarters is not None, f"waits above {share}"),
            *(
                (limit is not None, f"{kind.replace('_', ' ')} limited to {limit} a worker")
                for kind, limit in own.limits.items()
            ),
        ]
    )
    return f"class {own.name} ({listing(details)})"


def _config(config: Config) -> str:
    classes = listing(_class(each, config) for each in config.classes)
    queue = "a bare queue for " if config.bare else "an awaited host for " * config.awaited
    return f"{queue}{count(config.workers, 'worker')}, with {classes}"


def _view(view: View) -> str:
    classes = (
        f"; {each.name} has credit {each.credit:,} and {listing(w.request for w in each.waiting)}"
        for each in view.classes
        if each.waiting or each.credit
    )
    totals = f"{count(view.requests, 'request')} of {count(view.raw_tokens, 'token')} waiting"
    kept = f"; {view.kept:,} that have left are still in memory" * bool(view.kept)
    return totals + "".join(classes) + kept


def _reply(outcome: Reply) -> str:
    served = (
        f"{each.request} comes out"
        if each.worker is None
        else f"{each.request} starts on worker {each.worker}"
        for each in outcome.served
    )
    parts = [
        (outcome.removed, f"removed: {listing(outcome.removed)}"),
        (outcome.expired, f"expired: {listing(outcome.expired)}"),
        (outcome.failed, f"failed for lack of a worker: {listing(outcome.failed)}"),
        (outcome.served, listing(served)),
        (outcome.refusal, describe_refusal(outcome.refusal)),
        (outcome.invalid, "refused as invalid"),
        (outcome.view, _view(outcome.view or View())),
    ]
    return "; ".join(_those(parts))


NARRATOR = Narrator(_config, phrase, _reply)
