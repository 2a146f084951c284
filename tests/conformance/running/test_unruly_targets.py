"""A stranger's replies may be anything that fits the schema, and edited traces in any order."""

import copy
import json
import random
from collections import defaultdict
from contextlib import closing, suppress

import pytest

from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.errors import CannotJudge
from schedref.conformance.formats import codec
from schedref.conformance.formats.trace import dumps, from_plain
from schedref.conformance.running.open import TargetSpec, open_actor, open_given
from schedref.conformance.running.run import run_case, walk
from schedref.conformance.views.story import tell
from schedref.conformance.wire.bridge import TargetAdapter

CASES = 40
ODD_VALUES = {int: [0, 1, -1, 10**6], str: ["", "unheard-of"], list: [[]], dict: [{}], bool: []}


@pytest.fixture(params=registry.component_names())
def component(request):
    return registry.component(request.param)


class Liar(TargetAdapter):
    """The model's replies, with here and there an odd value or one from an earlier reply."""

    def __init__(self, component, places):
        super().__init__(open_actor(component, TargetSpec("model")), component.wire_messages)
        self.decode = codec.decoder(component.wire_messages.reply)
        self.chance, self.places, self.seen = random.Random(0), places, defaultdict(list)

    def step(self, command):
        truth = super().step(command)
        lie = {"reply": copy.deepcopy(truth)}
        places = list(self.places(lie))
        for holder, key in places:
            self.seen[key].append(copy.deepcopy(holder[key]))
        if self.chance.random() < 0.3:
            holder, key = self.chance.choice(places)
            odd = [None, *ODD_VALUES.get(type(holder[key]), ())]
            if isinstance(holder[key], list):
                odd.append(holder[key] * 2)
            holder[key] = self.chance.choice(self.chance.choice([odd, self.seen[key]]))
        with suppress(codec.DecodeError):
            self.decode(lie["reply"])
            return lie["reply"]
        return truth


def test_wrong_replies_are_findings_and_never_a_traceback(component, places):
    broken = set()
    with closing(open_given(component, lambda: Liar(component, places))) as target:
        for index in range(CASES):
            # A stage may refuse an action that makes no sense in its world.
            with suppress(CannotJudge):
                run = walk(component, target, 0, index)
                assert tell(from_plain(json.loads(dumps(run.trace()))))
                broken |= {finding.law for finding in run.findings.values()}
    assert broken - {component.responds.name, component.matches_reference.name}


def test_the_engine_keeps_every_law_in_any_order_of_commands(component):
    chance = random.Random(0)
    with closing(open_given(component, "engine")) as target:
        runs = []
        for index in range(CASES):
            case = walk(component, target, 0, index, laws=()).case
            commands = chance.choices(case.commands, k=min(20, len(case.commands)))
            if component.needs(case := Case(case.config, tuple(commands))) <= target.features:
                runs.append(run_case(component, target, case))
    assert len(runs) >= CASES * 3 // 4
    assert [tell(run.trace(found)) for run in runs for found in run.findings.values()] == []
