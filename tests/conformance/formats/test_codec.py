from enum import Enum
from typing import Annotated, Literal

import jsonschema
import pytest
from attrs import frozen

from schedref.conformance.formats import codec
from schedref.conformance.formats.schema import schema
from schedref.conformance.running.shrink_values import simpler, traits
from schedref.model.values import EMPTY, Map, Range, omit_if_default


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


@frozen
class NodeJoins:
    size: Annotated[int, Range(1, 100)] = 1


@frozen
class Idle:
    def __len__(self):
        return 0


@frozen
class Sample:
    name: str
    number: int = 0
    flag: bool = False
    colour: Colour = Colour.RED
    mode: Literal["a", "b"] = "a"
    maybe: int | None = None
    moves: tuple[NodeJoins | Idle, ...] = ()
    labels: frozenset[str] = frozenset()
    amounts: Map[str, int] = EMPTY


FULL = Sample(
    "é", -7, True, Colour.BLUE, "b", 3, (NodeJoins(9), Idle()), frozenset("yx"), Map(CPU=2)
)
VALIDATOR = jsonschema.Draft202012Validator(schema(Sample, "sample"))


@pytest.mark.parametrize("value", [FULL, Sample("")])
@pytest.mark.parametrize("encode", [codec.encode, codec.encode_briefly])
def test_values_fit_their_schema_and_read_back(value, encode):
    plain = encode(value, Sample)
    VALIDATOR.validate(plain)
    assert codec.decode(plain, Sample) == value


def test_what_is_written():
    plain = codec.encode(FULL, Sample)
    assert plain["moves"] == [{"type": "node_joins", "size": 9}, {"type": "idle"}]
    assert plain["labels"] == ["x", "y"]
    assert codec.encode_briefly(Sample("n"), Sample) == {"name": "n"}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": None}, "name: expected a string, found None"),
        ({"number": 1.9}, "number: expected a whole number, found 1.9"),
        ({"number": float("inf")}, "number: expected a whole number"),
        ({"number": "1"}, "number: expected a whole number"),
        ({"number": True}, "number: expected a whole number"),
        ({"number": 2**53}, "number: expected a number from"),
        ({"flag": 1}, "flag: expected true or false"),
        ({"colour": "RED"}, "colour: expected one of red, blue"),
        ({"mode": ["a"]}, "mode: expected one of a, b"),
        ({"maybe": 0.5}, "maybe: expected a whole number"),
        ({"moves": {}}, "moves: expected a list"),
        ({"moves": [{"type": "idle"}, None]}, "moves[1]: expected an object"),
        ({"moves": [{"size": 1}]}, 'moves[0]: expected "type" to be one of node_joins, idle'),
        ({"moves": [{"type": "node_joins", "size": 0}]}, "moves[0].size: expected a number from 1"),
        ({"labels": "xy"}, "labels: expected a list"),
        ({"amounts": {"CPU": "2"}}, "amounts['CPU']: expected a whole number"),
        ({"nmae": ""}, "unknown field 'nmae'; the fields are: name, number"),
    ],
)
def test_nothing_is_coerced_and_the_schema_agrees(fields, message):
    plain = {"name": "n", **fields}
    with pytest.raises(codec.DecodeError) as caught:
        codec.decode(plain, Sample)
    assert str(caught.value).startswith(message)
    assert not VALIDATOR.is_valid(plain)


def test_a_whole_number_may_have_a_point_as_the_schema_says():
    plain = {"name": "n", "number": 3e4}
    VALIDATOR.validate(plain)
    assert repr(codec.decode(plain, Sample).number) == "30000"


def test_a_missing_field_is_named():
    with pytest.raises(codec.DecodeError, match="name: missing"):
        codec.decode({}, Sample)


def test_reading_stops_at_the_first_wrong_item():
    with pytest.raises(codec.DecodeError) as caught:
        codec.decode([0] * 1000, tuple[str, ...])
    assert len(caught.value.__cause__.exceptions) == 1


@pytest.mark.parametrize("pick", [0, -1])
def test_simpler_values_stay_well_typed_and_come_to_an_end(pick):
    value = FULL
    for _ in range(100):
        if neighbours := list(simpler(value, Sample)):
            VALIDATOR.validate(codec.encode(value := neighbours[pick], Sample))
    assert value == Sample("é")


def test_traits_are_classes_and_fields_off_their_default():
    value = Sample("n", colour=Colour.BLUE, moves=(NodeJoins(),))
    assert traits(value) == {"Sample", "Sample.colour=BLUE", "Sample.moves", "NodeJoins"}


def test_a_gated_field_is_sent_only_when_it_is_used():
    @frozen
    class Grown:
        old: int = 0
        new: int = omit_if_default(0)

    plain = [{"old": 0}, {"old": 0, "new": 1}]
    assert codec.encode((Grown(), Grown(new=1)), tuple[Grown, ...]) == plain
    assert codec.decode(plain, tuple[Grown, ...]) == (Grown(), Grown(new=1))
