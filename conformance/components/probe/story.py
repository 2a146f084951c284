"""Request routing in plain words."""

from schedref.conformance.component import Narrator
from schedref.invariants import fields
from schedref.invariants.text import count, listing, seconds
from schedref.model.probe import messages as say
from schedref.model.probe.messages import Behaviour, Command, Config, Happening, Reply

POLICIES = {
    "fifo": "the default router",
    "unordered": "a router that keeps no order",
    "capacity-fallback": "a capacity router whose queue is missing",
}
LOCALITIES = {
    None: "",
    "first": ", which tries nearby replicas first",
    "ties": ", which breaks ties by room, model and nearness",
}
RESULTS = {
    "dead": "is dead",
    "unavailable": "is unavailable",
    "error": "fails its probes",
    "interrupted": "raises CancelledError in its probes",
}
CLEANUPS = {"stopped": "stops", "cleanup_error": "raises", "late_answer": "answers all the same"}
REPORTS = {
    "dead": "is dead",
    "unavailable": "is unavailable",
    "sent": "was sent a request",
    "finished": "has finished a request",
}
# Of a long reply, only this many phrases at either end are told.
PHRASES_AT_EACH_END = 4


def _config(config: Config) -> str:
    cache = "no cache" if config.cache_ms is None else f"a cache of {seconds(config.cache_ms)}"
    slow = config.slow_deadline_ms and f" ({seconds(config.slow_deadline_ms)} for a late replica)"
    return (
        f"{POLICIES[config.policy]}{LOCALITIES[config.locality]}, {cache}, "
        f"deadlines of {seconds(config.deadline_ms)} to "
        f"{seconds(config.longest_deadline_ms)}{slow or ''} "
        f"and sleeps of {seconds(config.backoff_ms)} to {seconds(config.backoff_max_ms)}"
    ) + ", on a clock that creeps on between readings" * config.clock_creeps


def _behaviour(behaviour: Behaviour) -> str:
    words = RESULTS.get(behaviour.result, f"has a queue of {behaviour.queue_length}")
    if behaviour.answer_ms is None:
        words = "never answers"
    elif behaviour.answer_ms:
        words += f" and takes {seconds(behaviour.answer_ms)} to say so"
    if behaviour.cleanup_ms is None:
        return f"{words}; a cancelled probe never stops"
    if behaviour.cleanup_ms or behaviour.cleanup != "stopped":
        delay = f" after {seconds(behaviour.cleanup_ms)}" if behaviour.cleanup_ms else ""
        return f"{words}; a cancelled probe {CLEANUPS[behaviour.cleanup]}{delay}"
    return words


def _action(command: Command) -> str:
    match command:
        case say.Join():
            models = f" and model {listing(sorted(command.models))}" if command.models else ""
            place = f" in the router's {command.shares}" if command.shares else ""
            return (
                f"replica {command.replica}{place} is listed, "
                f"with a limit of {command.limit}{models}; "
                f"it {_behaviour(command.behaviour)}"
            )
        case say.Become():
            return f"from now on {command.replica} {_behaviour(command.behaviour)}"
        case say.Report():
            news = REPORTS.get(command.news, f"has a queue of {command.queue_length}")
            return f"the router hears that {command.replica} {news}"
    return fields.phrase(command)


def _command(command: Command) -> str:
    if command.turns is None:
        return _action(command)
    return f"{_action(command)}; the next step comes {count(command.turns, 'loop turn')} later"


def _ending(ended: say.ProbeEnded) -> str:
    if ended.outcome == "answer":
        return f"{ended.replica} answers {ended.queue_length}"
    if ended.outcome in RESULTS:
        return f"{ended.replica} {RESULTS[ended.outcome]}"
    return f"the probe of {ended.replica} {CLEANUPS[ended.outcome]}"


def _phrase(happening: Happening) -> str:
    match happening:
        case say.RoundStarted():
            return f"batch {happening.round} probes {' and '.join(happening.replicas)}"
        case say.RoundCancelled():
            return f"batch {happening.round} is cancelled"
        case say.RoundEnded():
            return f"batch {happening.round} ends"
        case say.ProbeCancelled():
            return f"the probe of {happening.replica} is cancelled"
        case say.ProbeEnded():
            return _ending(happening)
        case say.StragglerLogged() | say.ErrorLogged():
            return f"a warning about {happening.replica} is logged"
        case say.Routed():
            return f"{happening.request} goes to {happening.replica}"
        case say.RequestCancelled():
            return f"{happening.request} ends cancelled"
        case say.RequestFailed():
            return f"{happening.request} raises {happening.error}"
    return ""


def _reply(reply: Reply) -> str:
    if reply.is_frozen:
        return "the router never comes to rest" if reply.has_yielded else "the event loop freezes"
    phrases, now_ms, told_ms = ["refused as invalid"] * reply.invalid, 0, 0
    for happening in reply.happenings:
        if isinstance(happening, say.TimePassed):
            now_ms += happening.ms
        elif phrase := _phrase(happening):
            phrases.append(f"at {seconds(now_ms)} {phrase}" if now_ms > told_ms else phrase)
            told_ms = now_ms
    if (hidden := len(phrases) - 2 * PHRASES_AT_EACH_END) > 2:
        phrases[PHRASES_AT_EACH_END:-PHRASES_AT_EACH_END] = [f"({hidden:,} more events)"]
    return ", ".join(phrases)


NARRATOR = Narrator(_config, _command, _reply)
