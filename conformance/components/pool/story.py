"""A pool in plain words."""

from schedref.conformance.component import Narrator
from schedref.invariants.fields import phrase
from schedref.invariants.text import count, listing
from schedref.model.pool.messages import (
    Answer,
    Cancel,
    Command,
    Drop,
    Happening,
    Move,
    Pause,
    Release,
    Reply,
    What,
)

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


def deed(command: Command) -> str:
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


def _when_next(move: Move) -> str:
    if move.then is None:
        return ""
    # A cancel or an answer happens at once. Any other move happens in the turn that follows.
    turns = move.then.turns - (not isinstance(move, (Cancel, Answer, Drop)))
    if move.then.callbacks:
        turn = "that turn" if turns < 0 else f"turn {turns + 1} after it"
        return f", and {count(move.then.callbacks, 'callback')} into {turn}"
    if turns < 0:
        return ", and before that task runs"
    return f", and {count(turns, 'turn')} of the loop later" if turns else ", and in the same turn"


def _command(command: Command) -> str:
    if not isinstance(command, Move):
        return deed(command)
    if isinstance(command, Release) and command.then == Pause():
        verb = "discard" if command.is_broken else "raise" if command.raises else "release"
        return f"{command.caller} is about to {verb}, and in the same turn"
    return deed(command) + _when_next(command)


def _happening(event: Happening) -> str:
    if event.what is What.RESIZED:
        return f"the limit is {event.limit}"
    if event.what is What.DROPPED:
        return f"#{event.resource} is dead"
    resource = "" if event.resource is None else f" #{event.resource}"
    error = f" with {event.error}" if event.what is What.FAILED else ""
    return f"{event.caller} {HAPPENINGS[event.what]}{resource}{error}"


def _reply(reply: Reply) -> str:
    ended = {each.caller for each in reply.events if each.what in (What.DONE, What.CANCELLED)}
    parts = [
        _happening(each)
        for each in reply.events
        if not (each.what in (What.RELEASING, What.DISCARDING) and each.caller in ended)
    ]
    if reply.opened and not any(each.what is What.GRANTED for each in reply.events):
        parts.insert(0, f"{count(reply.opened, 'connection')} just opened")
    if reply.waiting and reply.is_idle:
        parts.append(f"{listing(reply.waiting)} wait{'s' * (len(reply.waiting) == 1)}")
    if reply.connecting:
        parts.append(f"{count(reply.connecting, 'connect')} under way")
    if reply.admitted is not None:
        parts.append(f"{reply.admitted} can hold at once")
    if reply.unclosed:
        parts.append(f"{count(reply.unclosed, 'connection')} left open")
    if reply.tasks:
        parts.append(f"{count(len(reply.tasks), 'task')} left")
    return "; ".join(parts)


NARRATOR = Narrator(phrase, _command, _reply)
