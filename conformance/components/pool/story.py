"""A pool in plain words."""

import re
from collections.abc import Iterator, Sequence

from schedref.conformance.component import Narrator
from schedref.conformance.formats.trace import Step
from schedref.invariants.fields import phrase
from schedref.invariants.text import count, listing
from schedref.model.pool import messages as say
from schedref.model.pool.messages import Answer, Cancel, Command, Drop, Pause, Release, Reply, What

HAPPENINGS = {
    What.GRANTED: "holds",
    What.RELEASING: "is releasing",
    What.DISCARDING: "is discarding",
    What.DONE: "is done",
    What.CANCELLED: "ends cancelled",
    What.TIMED_OUT: "times out",
    What.REFUSED: "is turned away",
    What.FAILED: "fails",
}


def _deed(command: Command) -> str:
    if isinstance(command, Release) and command.then == Pause():
        verb = "discard" if command.is_broken else "raise" if command.raises else "release"
        return f"{command.caller} is about to {verb}"
    if isinstance(command, Release):
        if command.is_broken:
            return f"{command.caller} discards what it holds"
        return command.caller + ("'s block raises" if command.raises else " releases")
    if isinstance(command, Drop):
        which = f"{command.caller}'s" if command.caller else "an idle"
        return f"the server drops {which} connection"
    if isinstance(command, Answer):
        which = f"pending connect {command.position + 1}" if command.position else "the connect"
        return f"{which} {'fails' if command.fails else 'succeeds'}"
    return phrase(command)


def _when_next(command: Command) -> str:
    """Where the next step falls, if the loop does not run until it is idle."""
    if (pause := getattr(command, "then", None)) is None:
        return ""
    if pause.points:
        return f"at switch point {pause.points}"
    if isinstance(command, Release) and pause == Pause():
        return "in the same turn"
    # A cancel, an answer or a drop happens at once. Any other move happens in the next turn.
    turns = pause.turns - (not isinstance(command, Cancel | Answer | Drop))
    if pause.callbacks:
        turn = "that turn" if turns < 0 else f"turn {turns + 1} after it"
        return f"{count(pause.callbacks, 'callback')} into {turn}"
    if turns < 0:
        return "before that task runs"
    return f"{count(turns, 'turn')} of the loop later" if turns else "in the same turn"


def _command(command: Command) -> str:
    return ", and ".join(filter(None, (_deed(command), _when_next(command))))


def _happening(event: say.Happening) -> tuple[str, str]:
    if event.what is What.RESIZED:
        return "", f"the limit is {event.limit}"
    if event.what is What.DROPPED:
        return "", f"#{event.resource} is dead"
    resource = "" if event.resource is None else f" #{event.resource}"
    error = f" with {event.error}" if event.what is What.FAILED else ""
    return event.caller, f"{HAPPENINGS[event.what]}{resource}{error}"


def _outcome(reply: Reply) -> Iterator[tuple[str, str]]:
    """What came of a step but for the waiting, as pairs of a caller and words."""
    if reply.opened and not any(each.what is What.GRANTED for each in reply.events):
        yield "", f"{count(reply.opened, 'connection')} just opened"
    ended = {each.caller for each in reply.events if each.what in (What.DONE, What.CANCELLED)}
    for each in reply.events:
        if not (each.what in (What.RELEASING, What.DISCARDING) and each.caller in ended):
            yield _happening(each)
    if reply.preempted:
        yield reply.preempted.caller, f"is pre-empted {_at(reply.preempted)}"
    facts = {
        f"{count(reply.connecting, 'connect')} under way": reply.connecting,
        f"{reply.admitted} can hold at once": reply.admitted is not None,
        f"{reply.admitted_late} more let in as time passes": reply.admitted_late,
        f"{listing(reply.lent_closed)} lent a closed connection": reply.lent_closed,
        f"a connection closed under {listing(reply.closed_in_use)}": reply.closed_in_use,
        f"{count(reply.unclosed, 'connection')} left open": reply.unclosed,
        f"{count(len(reply.tasks), 'task')} left": reply.tasks,
    }
    yield from (("", fact) for fact, is_so in facts.items() if is_so)


def _reply(reply: Reply) -> str:
    parts = [f"{caller} {words}".lstrip() for caller, words in _outcome(reply)]
    if reply.waiting and reply.is_idle:
        parts.append(f"{listing(reply.waiting)} wait{'s' * (len(reply.waiting) == 1)}")
    return "; ".join(parts)


def _at(place: say.Place) -> str:
    return "while it connects, " * place.is_connecting + f"at {place.line}"


def _cells(command: Command, reply: Reply | None) -> Iterator[tuple[str, str]]:
    mover, words = getattr(command, "caller", ""), _deed(command)
    if mover:
        words = re.sub(rf"\b{re.escape(mover)}('s)? ", lambda m: "its " if m[1] else "", words)
    cells = list(_outcome(reply)) if reply else []
    if reply and isinstance(command, say.Move):
        if isinstance(command, say.Ask) and reply.is_idle and mover in reply.waiting:
            cells.insert(0, (mover, "waits"))
        cells[:0] = dict.fromkeys((each.caller, f"  {_at(each)}") for each in reply.places)
        if mover and cells and cells[0][0] == mover and not reply.places:
            words += f" -> {cells.pop(0)[1]}"
    elif reply:
        stuck = {each.caller: f"is stuck {_at(each)}" for each in reply.places}
        cells += (dict.fromkeys(reply.waiting, "waits") | stuck).items()
    yield from ((mover, words), *cells)
    if pause := _when_next(command):
        yield "", f"{pause}:"


def causes(steps: Sequence[Step]) -> frozenset[str]:
    """To be cancelled and to time out in one function is one cause, as is any end of a connect."""
    found = set()
    for before, step in zip((None, *steps), steps, strict=False):
        waiting = before.reply.waiting if before and before.reply else ()
        match step.command:
            case Cancel(caller=name) if name in waiting and step.reply and not step.reply.places:
                # Nothing says where it stood, as in JavaScript, so the cause is unknown.
                return frozenset()
            case Cancel() | say.Expire():
                places = step.reply.places[-1:] if step.reply else ()
                found |= set(map(_interruption, places)) or {"interrupted"}
            case Answer(fails=True):
                found.add("no connection")
            case Release(is_broken=True):
                found.add("discard")
            case Release(raises=True):
                found.add("interrupted")
            case Drop() | say.Shutdown() | say.Resize():
                found.add(type(step.command).__name__)
    return frozenset(found)


def _interruption(place: say.Place) -> str:
    return "no connection" if place.is_connecting else place.line.rpartition(" ")[2]


NARRATOR = Narrator(phrase, _command, _reply, _cells)
