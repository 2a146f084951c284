"""The reconciler in plain words."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby

from schedref.conformance.component import Narrator
from schedref.invariants.text import count, listing, quantity, resources, seconds
from schedref.model.reconciler.lifecycle import ROUND_INTERVAL_MS
from schedref.model.reconciler.messages import Call, Config, Ending, Group, Trouble, Work
from schedref.model.reconciler.stage import Played, WorldReply
from schedref.model.reconciler.world import (
    Add,
    Cap,
    Command,
    Finish,
    Hold,
    Limit,
    Lose,
    Remove,
    Restart,
    RestartHead,
    Rounds,
    Spoil,
    Stall,
    Submit,
)
from schedref.model.values import UNIT

USUAL = Config()
NAMES_MAX = 4
STRETCHES_MAX = 6
DETAILED_ROUNDS_MAX = 5
STALLS = {
    "creation": "the cloud creates no machines",
    "boot": "new machines do not join",
    "drain": "drains do not finish",
    "deletion": "the cloud deletes no machines",
    "placement": "waiting work does not start",
}
CALLS = {
    Call.CLUSTER: "read of the cluster",
    Call.LISTING: "listing",
    Call.SCALE: "call to scale",
    Call.DRAIN: "drain",
}


def _labels(labels: Mapping[str, str]) -> str:
    return listing(f"{key}={value}" for key, value in sorted(labels.items()))


def _group(group: Group) -> str:
    size = f"{group.min_replicas:,} to {group.max_replicas:,}"
    kind = "machines" if group.hosts == 1 else f"replicas of {group.hosts:,} machines"
    parts = [f"group {group.name} of {size} {kind} with {resources(group.resources)}"]
    if group.labels:
        parts.append(f"labelled {_labels(group.labels)}")
    if group.idle_timeout_ms is not None:
        parts.append(f"idle timeout {seconds(group.idle_timeout_ms)}")
    if group.priority:
        parts.append(f"priority {group.priority}")
    return ", ".join(parts)


def _config(config: Config) -> str:
    parts = list(map(_group, config.groups)) or ["no groups"]
    if config.max_workers is not None:
        parts.append(f"at most {count(config.max_workers, 'worker')} in all")
    if config.speed_percent != USUAL.speed_percent:
        parts.append(f"upscaling speed {quantity(config.speed_percent * UNIT // 100)}")
    if config.concurrent_launches != USUAL.concurrent_launches:
        parts.append(f"{count(config.concurrent_launches, 'launch', 'launches')} at once")
    if config.idle_timeout_ms != USUAL.idle_timeout_ms:
        parts.append(f"idle timeout {seconds(config.idle_timeout_ms)}")
    if config.options:
        parts.append(f"deployed with: {', '.join(sorted(config.options))}")
    return "; ".join(parts)


def _work(work: Work, noun: str) -> str:
    what = count(work.count, noun)
    if work.gang:
        what = f"a {work.gang.value} gang of {count(work.count, 'bundle')}"
    where = f" on {', or else '.join(map(_labels, work.selectors))}" if work.selector else ""
    others = "".join(f" and {one.count:,} of {resources(one.resources)}" for one in work.others)
    return f"{what} of {resources(work.resources)}{others}{where}"


def _trouble(trouble: Trouble) -> str:
    which = (
        f"{CALLS[trouble.call]} {trouble.after + 1}"
        if trouble.after
        else f"the first {CALLS[trouble.call]}"
    )
    if not trouble.takes_ms:
        return f"{which} {trouble.ending.value}"
    ending = "" if trouble.ending is Ending.SUCCEEDS else f" and {trouble.ending.value}"
    return f"{which} takes {seconds(trouble.takes_ms)}{ending}"


def _stall(stall: Stall) -> str:
    parts = [words for part, words in STALLS.items() if getattr(stall, part)]
    if stall.quota is not None:
        parts.append(f"a quota allows {count(stall.quota, 'machine')}")
    if stall.denied:
        parts.append(f"new machines of {listing(stall.denied)} are denied")
    return f"from now on {' and '.join(parts)}" if parts else "nothing stalls any more"


def _rounds(rounds: Rounds) -> str:
    text = f"the autoscaler runs {count(rounds.times, 'timed round' if rounds.timed else 'round')}"
    if rounds.apart_ms != ROUND_INTERVAL_MS:
        text += f", {seconds(rounds.apart_ms)} {'later' if rounds.times == 1 else 'apart'}"
    faults = {
        "calls to the cloud fail": rounds.cloud_fails,
        "drains are refused": rounds.drains_refused,
        "the listing lacks the newest machine": rounds.stale_listing,
        "drains take a minute to show": rounds.drains_slow,
        "every second one lacks the live nodes": rounds.nodes_missing,
    }
    if rounds.trouble:
        faults[_trouble(rounds.trouble)] = True
    present = " and ".join(fault for fault, holds in faults.items() if holds)
    return f"{text}, while {present}" if present else text


def _command(command: Command) -> str:
    match command:
        case Submit(work):
            return f"the user submits {_work(work, 'task')}"
        case Finish(everything):
            return "all work ends" if everything else "the oldest work ends"
        case Hold(held):
            asked = " and ".join(_work(work, "request") for work in held)
            return f"the user holds capacity for {asked or 'nothing'}"
        case Limit(group, low, high):
            return f"the user sets group {group} to between {low:,} and {max(low, high):,} replicas"
        case Cap(max_workers):
            return f"the user limits the cluster to {count(max_workers, 'worker')}"
        case Spoil(flaw):
            return f"the autoscaler gets a round in which a {flaw.part.value} has {flaw.fields}"
        case Add(added):
            return f"the user adds {_group(added)}"
        case Remove(group):
            return f"the user removes group {group}"
        case Stall():
            return _stall(command)
        case Lose(position, how):
            which = f"machine {position + 1}, by age," if position else "the oldest machine"
            return f"{which} {how.value}"
        case Restart():
            return "the autoscaler restarts"
        case RestartHead():
            return "the head's node restarts, and the autoscaler lives on"
        case Rounds():
            return _rounds(command)


def _names(names: tuple[str, ...]) -> str:
    return listing(names) if len(names) <= NAMES_MAX else count(len(names), "machine")


def _events(played: Played, *, with_records: bool) -> Iterator[str]:
    effect, actions = played.effect, played.actions
    for verb, change in (("launches", effect.launched), ("cancels", effect.cancelled)):
        yield from (f"{verb} {number:,} of {group}" for group, number in change.items())
    for verb, names in (("drains", effect.drained), ("deletes", effect.deleted)):
        if names:
            yield f"{verb} {_names(names)}"
    statuses = Counter({one.instance: one.new.value for one in actions.transitions}.values())
    if statuses and with_records:
        yield "marks " + " and ".join(f"{number:,} {name}" for name, number in statuses.items())
    if actions.unplaceable:
        yield f"finds no room for {actions.unplaceable:,}"
    if actions.shortages:
        reasons = dict.fromkeys(
            f"{one.reason.value} ({one.kind.value})" for one in actions.shortages
        )
        yield f"gives the reason {' and '.join(reasons)}"
    if actions.refused:
        yield "refuses it"
    if actions.error is not None:
        yield "ABORTS"


def _reply(outcome: WorldReply) -> str:
    """Rounds that did the same are told together, and those that did nothing are left out."""
    stretches, first = [], 1
    is_brief = len(outcome.rounds) <= DETAILED_ROUNDS_MAX
    texts = (", ".join(_events(played, with_records=is_brief)) for played in outcome.rounds)
    for text, alike in groupby(texts):
        last = first + len(list(alike)) - 1
        when = f"round {first}" if first == last else f"rounds {first}-{last}"
        if text:
            stretches.append(text if len(outcome.rounds) == 1 else f"{when}: {text}")
        first = last + 1
    if len(stretches) > STRETCHES_MAX:
        stretches[STRETCHES_MAX - 2 : -1] = ["..."]
    if not (stretches or is_brief):
        stretches.append("launches nothing and stops nothing")
    if outcome.rounds and outcome.waiting:
        stretches.append(f"{count(outcome.waiting, 'request')} still waiting")
    return "; ".join(stretches)


NARRATOR = Narrator(_config, _command, _reply)
