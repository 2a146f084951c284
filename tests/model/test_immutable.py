import inspect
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


def test_a_new_value_takes_its_arguments_as_attrs_does():
    assert attrs.astuple(Span(high=5, low=2)) == (2, 5)
    assert (type(Span(1)), Span(1).high) == (Span, 9)
    assert list(inspect.signature(Span).parameters) == ["low", "high"]
    with pytest.raises(TypeError, match=r"Span.__init__\(\) missing 1 required"):
        Span()
    with pytest.raises(ValueError, match="upside down"):
        Span(10)
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        Span(1).low = 3


def test_a_subclass_keeps_its_class_and_a_factory_is_called():
    class Plain(Span):
        pass

    @frozen
    class Listed(Span):
        names: list = attrs.Factory(list)

    assert (type(Plain(1)), Plain(1).width) == (Plain, 8)
    assert Listed(1).names == []
