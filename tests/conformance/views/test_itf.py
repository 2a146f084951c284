import json
from contextlib import closing
from pathlib import Path

import pytest
from attrs import evolve, frozen

from schedref.conformance import registry
from schedref.conformance.formats.trace import read_trace
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import walk
from schedref.conformance.views.itf import encode, to_itf, type_of
from schedref.model.values import Map

SLOW_LOOP = Path(__file__).parents[3] / "specs/delay/scenarios/slow-loop.json"


def assert_is_a_value(value):
    if isinstance(value, str | bool):
        return
    assert isinstance(value, list | dict), "there is no null, float or bare integer"
    if "#bigint" in value:
        assert value == {"#bigint": str(int(value["#bigint"]))}
    elif isinstance(value, dict) and "tag" in value:
        assert list(value) == ["tag", "value"]
    for part in value.values() if isinstance(value, dict) else value:
        assert_is_a_value(part)


def test_a_trace_becomes_one_state_more_than_it_has_steps(schedref):
    assert schedref("show", SLOW_LOOP, "--itf", "t.itf.json").exit_code == 0
    itf = json.loads(Path("t.itf.json").read_text())
    start, _, last = itf["states"]
    assert (itf["#meta"]["status"], "loop" in itf) == ("violation", False)
    assert start["config"]["upscale_delay_ms"] == {"#bigint": "30000"}
    assert last["reply"] == {
        "tag": "Some",
        "value": {"replicas": {"#bigint": "1"}, "invalid": False},
    }
    assert last["broken"] == {"#set": ["delay.granted-on-time"]}


def test_the_loop_is_the_first_state_of_the_cycle():
    assert to_itf(evolve(read_trace(SLOW_LOOP), loop=2))["loop"] == 2


def test_collections_are_sorted_and_no_record_looks_like_a_variant():
    @frozen
    class Sample:
        tag: frozenset[str]
        sizes: Map[str, tuple[bool, ...]]

    assert encode(Sample(frozenset("ba"), Map({"y": (), "#x": (True,)})), Sample) == {
        "tag_": {"#set": ["a", "b"]},
        "sizes": {"#map": [["#x", [True]], ["y", []]]},
    }
    assert type_of(Sample) == "{ tag_: Set(Str), sizes: (Str -> (Seq(Bool))) }"


@pytest.mark.parametrize("name", registry.component_names())
def test_every_component_keeps_to_the_format(name):
    component = registry.component(name)
    with closing(open_target(component, TargetSpec("model"))) as target:
        for index in range(5):
            itf = json.loads(json.dumps(to_itf(walk(component, target, 0, index, ()).trace())))
            assert set(itf["#meta"]["varTypes"]) == {*itf["vars"], *itf["params"]}
            for number, state in enumerate(itf["states"]):
                assert state.pop("#meta") == {"index": number}
                assert set(state) == {*itf["vars"], *(() if number else itf["params"])}
                assert_is_a_value(state)
