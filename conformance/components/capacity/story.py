"""The capacity queue in plain words."""

from schedref.conformance.component import Narrator
from schedref.invariants.text import bad_call, count, listing, seconds
from schedref.model.capacity.messages import (
    Acquire,
    Answer,
    BadInput,
    Cancel,
    Command,
    Config,
    QueueDies,
    Race,
    Register,
    Release,
    Reply,
    RouterDies,
    Unregister,
    Wait,
)

_ENDINGS = {
    "fail": "",
    "raise": ", and calls to it raise an unexpected error",
    "interrupt": ", and the calls under way raise CancelledError",
    "hang": ", and calls to it get no answer",
}


def _config(config: Config) -> str:
    replicas = [f"{replica} (limit {limit})" for replica, limit in sorted(config.replicas.items())]
    parts = [listing(replicas) if replicas else "no replicas"]
    parts.append(f"a TTL of {seconds(config.ttl_ms)}" if config.ttl_ms else "no TTL")
    if router := config.router:
        parts.append(
            f"a router {router.latency_ms} ms from the queue, "
            f"whose asks time out after {seconds(router.acquire_timeout_ms)}"
        )
        if router.lag_ms:
            parts.append(f"news of replicas reaches it {seconds(router.lag_ms)} late")
    return "; ".join(parts + ["a clock that creeps on between readings"] * config.clock_creeps)


def _command(command: Command) -> str:
    match command:
        case Register(replica, limit):
            return f"{replica} is listed with limit {limit}"
        case Unregister(replica):
            return f"{replica} leaves"
        case Acquire(caller, timeout_ms, request_id):
            timeout = "" if timeout_ms is None else f", for up to {seconds(timeout_ms)}"
            shared = f", under id {request_id}" if request_id else ""
            refused = ", and its first reservation is turned away" * command.is_turned_away
            unsent = ", for a reservation that it will never send" * command.is_never_sent
            return f"{caller} asks{timeout}{shared}{unsent}{refused}"
        case Release(caller):
            return f"{caller} releases"
        case Cancel(caller):
            return f"{caller} is cancelled"
        case BadInput(flaw):
            return bad_call(flaw)
        case Race(first, second, turns):
            gap = f"{count(turns, 'loop turn')} later" if turns else "in the same loop turn"
            gap = "before any caller wakes" if command.is_unheard else gap
            return f"{_command(first)} and, {gap}, {_command(second)}"
        case Wait(ms, racing):
            just_then = f", and just then {_command(racing)}" if racing else ""
            return f"{seconds(ms)} pass{just_then}"
        case QueueDies(calls):
            return f"the queue dies{_ENDINGS[calls]}"
        case RouterDies():
            return "the router dies with its callers, and a new one starts"
    return "a new queue starts"


def _answer(answer: Answer) -> str:
    what = "times out" if answer.replica is None else f"gets {answer.replica}"
    return f"{answer.caller} {what}" + (f" after {seconds(answer.at_ms)}" if answer.at_ms else "")


def _reply(reply: Reply) -> str:
    taken = listing(f"{n} on {replica}" for replica, n in sorted(reply.in_flight.items()) if n)
    refusal = ["refused as invalid"] * reply.invalid
    return "; ".join([*refusal, *map(_answer, reply.answers), f"in flight: {taken}"])


NARRATOR = Narrator(_config, _command, _reply)
