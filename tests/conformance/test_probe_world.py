"""One case of the probe world leaves no mark on the next."""

from contextlib import closing

from schedref.conformance.components.probe.engine import RouterEngine
from schedref.conformance.formats import codec
from schedref.model.probe.messages import Behaviour, Command, Config, Join, Wait


def test_a_round_left_over_from_an_earlier_case_does_not_end_a_later_one():
    config = codec.encode(Config(), Config)
    with closing(RouterEngine()) as world:
        world.reset(config)
        left_over = world.round(["a"])

        async def begin():
            left_over.__enter__()

        world.loop.create_task(begin())
        world.loop.settle()
        world.reset(config)
        world.step(codec.encode(Join("a", Behaviour(answer_ms=50)), Command))
        left_over.gen.close()
        reply = world.step(codec.encode(Wait(100), Command))
    assert [one["type"] for one in reply["happenings"]].count("round_ended") == 1
    assert reply["cached"] == {"a": 0}
