"""The law on malformed calls, for each component whose replies can say `invalid`."""

from typing import Any

from schedref.invariants.law import HELD, Breach, Event, LawBook, Verdict


def add_bad_input_law(book: LawBook) -> None:
    """A malformed call has a `flaw`. The other laws pass over it, and so see any change by it."""

    @book.should(needs=["bad-input"])
    def bad_input_refused(event: Event[Any, Any, Any]) -> Verdict:
        """A malformed call is refused as invalid, and no other is."""
        if getattr(event.command, "flaw", None) is not None:
            return HELD if event.reply.invalid else Breach("it is refused", "it was taken", "taken")
        if event.reply.invalid:
            return Breach("it is taken", "it was refused as invalid", "refused")
        return None
