import pickle
from functools import cached_property

import attrs
import pytest

from schedref.model.immutable import evolve, frozen


@frozen
class Span:
    low: int
    high: int = 9

    def __attrs_post_init__(self):
        if self.low > self.high:
            raise ValueError("upside down")

    @cached_property
    def width(self):
        return self.high - self.low


@attrs.frozen
class Converted(Span):
    name: str = attrs.field(default="", converter=str)


def test_a_copy_is_a_whole_frozen_value_that_remembers_nothing_of_the_original():
    span = Span(1)
    assert (hash(span), span.width) == (hash(Span(1)), 8)
    copy = evolve(span, low=2)
    assert (type(copy), copy, hash(copy), copy.width) == (Span, Span(2), hash(Span(2)), 7)
    assert pickle.loads(pickle.dumps(copy)) == copy
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        copy.low = 3


def test_a_copy_is_checked_and_converted_like_a_new_value():
    with pytest.raises(ValueError, match="upside down"):
        evolve(Span(1), low=10)
    with pytest.raises(AttributeError):
        evolve(Span(1), lwo=2)
    assert evolve(Converted(1), name=5) == Converted(1, name="5")
