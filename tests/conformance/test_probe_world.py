from contextlib import closing

from schedref.conformance.components.probe.engine import RouterEngine
from schedref.conformance.formats import codec
from schedref.model.probe.messages import Behaviour, Command, Config, Join, Request, Wait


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


def test_an_error_that_its_round_retrieves_later_is_not_logged_as_never_retrieved(caplog):
    joins = Join("a", Behaviour(result="error")), Join("b", Behaviour(answer_ms=50))
    with closing(RouterEngine()) as world:
        world.reset(codec.encode(Config(cache_ms=None), Config))
        for command in (*joins, Request("r1"), Wait(1000)):
            world.step(codec.encode(command, Command))
    assert "never retrieved" not in caplog.text
