"""The three ways a run goes wrong, kept apart because each has a different culprit."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """The call or a file is wrong. Exit status 2."""


@contextmanager
def reading(place: object, *causes: type[Exception]) -> Iterator[None]:
    """An `InputError`, or one of the other `causes`, becomes one that names the place."""
    caught: tuple[type[Exception], ...] = InputError, *causes
    try:
        yield
    except caught as error:
        raise InputError(f"{place}: {error}") from error


class CannotJudge(Exception):
    """The target is absent, or its adapter broke the protocol. Exit status 3."""


class NotOffered(CannotJudge):
    """The target lacks this component, though it may have others."""


class TargetFailed(Exception):
    """The implementation hung or crashed inside a case. That is a finding."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message


HANG = "hang"
CRASH = "crash"
