"""The law on malformed calls, for each component whose replies can say `invalid`."""

from collections.abc import Callable
from typing import Any

from schedref.invariants.law import HELD, Breach, Event, LawBook, Verdict


def add_bad_input_law(book: LawBook, bad_input: type | Callable[[Any], bool]) -> None:
    """`bad_input` is the type of such a command, or tells one from the others.

    That such a call changes nothing is for the other laws to see, since they pass over it.
    """

    def is_bad(command: Any) -> bool:
        return isinstance(command, bad_input) if isinstance(bad_input, type) else bad_input(command)

    @book.should(
        "bad-input-refused",
        "A malformed call is refused as invalid, and no other is.",
        ground="Our own promise.",
        needs=["bad-input"],
    )
    def bad_input_refused(event: Event[Any, Any, Any]) -> Verdict:
        if is_bad(event.command):
            return HELD if event.reply.invalid else Breach("it is refused", "it was taken", "taken")
        if event.reply.invalid:
            return Breach("it is taken", "it was refused as invalid", "refused")
        return None
