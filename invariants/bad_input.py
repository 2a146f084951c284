"""The law on malformed calls, for each component whose replies can say `invalid`."""

from typing import Any

from schedref.invariants.law import HELD, Breach, Event, LawBook, Verdict


def add_bad_input_law(book: LawBook, bad_input: type) -> None:
    """That such a call changes nothing is for the other laws to see, since they pass over it."""

    @book.should(
        "bad-input-refused",
        "A malformed call is refused as invalid, and no other is.",
        ground="Our own promise.",
        needs=["bad-input"],
    )
    def bad_input_refused(event: Event[Any, Any, Any]) -> Verdict:
        if isinstance(event.command, bad_input):
            return HELD if event.reply.invalid else Breach("it is refused", "it was taken", "taken")
        if event.reply.invalid:
            return Breach("it is taken", "it was refused as invalid", "refused")
        return None
