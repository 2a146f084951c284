"""The rules for arguments that every class shares, and the defaults that the manual states."""

import inspect
import math
import pickle
import re
from enum import IntEnum
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import attrs
import pytest

from schedref import engine
from schedref.engine import (
    CapacityQueue,
    Demand,
    DemandScheduler,
    Dispatcher,
    Gang,
    Machine,
    NodeType,
    PolicyClass,
    PolicyQueue,
    Pool,
    QueueFull,
    Reconciler,
    Router,
    ScalingDelay,
    Worker,
)
from schedref.engine.coordinator import Coordinator, Priority

MANUAL = Path(__file__).parents[2] / "docs" / "engine"
CPU, CLASSES = {"CPU": 1}, [PolicyClass("a")]
CLOUD = SimpleNamespace(machines=list, scale=print, drain=print)


def each(build, least, *names):
    return [pytest.param(build, name, least, id=name) for name in names]


def enqueue(**options):
    return PolicyQueue(CLASSES).enqueue("x", "a", **options)


def reconciler(**options):
    return Reconciler(CLOUD, DemandScheduler([]), **options)


COUNTS = [
    *each(lambda **one: PolicyClass("a", **one), 1, "quantum"),
    *each(lambda **one: PolicyClass("a", **one), 0, "busy_tokens", "request_limit"),
    *each(lambda **one: PolicyClass("a", **one), 0, "raw_token_limit", "cached_token_limit"),
    *each(lambda **one: PolicyQueue(CLASSES, **one), 0, "worker_count"),
    *each(enqueue, 0, "tokens", "cached_tokens", "strict_priority"),
    *each(lambda **one: Dispatcher(CLASSES, print).add_worker("w", **one), 0, "batch_tokens"),
    *each(lambda **one: CapacityQueue().register("r", **one), 0, "limit"),
    *each(lambda **one: Router().report("r", **one), 0, "queue_length"),
    *each(lambda **one: Pool(print, print, **one), 1, "limit"),
    *each(lambda **one: Pool(print, print, limit=5).resize(**one), 1, "limit"),
    *each(
        lambda **one: ScalingDelay(1, 1).decide(**{"current": 1, "wanted": 1} | one), 0, "wanted"
    ),
    *each(lambda **one: ScalingDelay(1, 1).decide(wanted=1, **one), 0, "current"),
    *each(lambda **one: NodeType("a", CPU, **one), 0, "min_workers", "max_workers"),
    *each(lambda **one: NodeType("a", CPU, **one), 1, "hosts"),
    *each(lambda **one: NodeType("a", CPU, **one), -(2**63), "priority"),
    *each(lambda **one: Demand(CPU, **one), 0, "count"),
    *each(lambda **one: DemandScheduler([], **one), 0, "max_workers"),
    *each(reconciler, 1, "concurrent_launches"),
]
# Each with whether it takes 0, and whether it takes infinity.
TIMES = [
    *each(Router, (True, False), "cache_s", "slow_deadline_s"),
    *each(Router, (False, False), "deadline_s", "deadline_max_s", "backoff_s", "backoff_max_s"),
    *each(CapacityQueue, (False, False), "token_ttl_s"),
    *each(lambda **one: Pool(print, print, limit=1, **one), (True, False), "disconnect_timeout_s"),
    *each(lambda **one: PolicyClass("a", **one), (True, False), "busy_fraction"),
    *each(lambda **one: Coordinator(list).request("job", **one), (True, True), "expire_after_s"),
    *each(lambda **one: NodeType("a", CPU, **one), (True, True), "idle_timeout_s"),
    *each(lambda **one: DemandScheduler([], **one), (True, True), "idle_timeout_s"),
    *each(lambda **one: Worker(1, "a", CPU, **one), (True, True), "idle_s"),
    *each(reconciler, (True, False), "request_timeout_s", "boot_timeout_s", "stop_timeout_s"),
    *each(reconciler, (True, False), "missing_timeout_s", "upscaling_speed"),
]


@pytest.mark.parametrize(("build", "name", "least"), COUNTS)
def test_a_count_is_any_whole_number_from_its_least(build, name, least):
    for right in (least, least + 1, IntEnum("Size", {"SMALL": 3}).SMALL):
        build(**{name: right})
    with pytest.raises(ValueError, match=f"{name} must be at least {least}"):
        build(**{name: least - 1})
    for wrong in (1.0, True, "1"):
        with pytest.raises(TypeError, match=f"{name} must be a whole number"):
            build(**{name: wrong})


@pytest.mark.parametrize(("build", "name", "takes"), TIMES)
def test_a_time_is_any_real_number_that_is_not_negative(build, name, takes):
    is_right = {0: takes[0], math.inf: takes[1], 0.5: True, Fraction(1, 3): True}
    for value, is_taken in (is_right | dict.fromkeys((-0.5, math.nan, 10**400), False)).items():
        if is_taken:
            build(**{name: value})
        else:
            with pytest.raises(ValueError, match=name):
                build(**{name: value})
    for wrong in (True, "1"):
        with pytest.raises(TypeError, match=f"{name} must be a number"):
            build(**{name: wrong})


def test_a_refusal_says_whether_infinity_would_do():
    with pytest.raises(ValueError, match="idle_s must be at least 0"):
        Worker(1, "a", CPU, idle_s=-1)
    with pytest.raises(ValueError, match="cache_s must be finite and at least 0"):
        Router(cache_s=-1)


def test_an_async_generator_is_no_callback():
    async def nodes():
        yield

    with pytest.raises(TypeError, match="list_nodes must be a plain function"):
        Coordinator(nodes)


@pytest.mark.parametrize(("page", "kind"), [("probe", Router), ("reconciler", Reconciler)])
def test_the_defaults_are_those_of_the_manual(page, kind):
    rows = re.findall(r"^\| (`[^|(]+`) \| ([\d., ]+) \|", (MANUAL / f"{page}.md").read_text(), re.M)
    stated = {
        name.strip("`"): float(value)
        for names, values in rows
        for name, value in zip(names.split(", "), values.split(", "), strict=True)
    }
    defaults = {name: one.default for name, one in inspect.signature(kind).parameters.items()}
    assert stated == {name: one for name, one in defaults.items() if type(one) in (int, float)}


@pytest.mark.parametrize(
    ("value", "positional", "keywords"),
    [
        (
            PolicyClass("a"),
            {"name": "a", "quantum": 1, "policy": "fcfs"},
            dict.fromkeys(("busy_tokens", "busy_fraction", "request_limit"))
            | dict.fromkeys(("raw_token_limit", "cached_token_limit")),
        ),
        (
            NodeType("a", CPU),
            {"name": "a", "resources": CPU, "min_workers": 0, "max_workers": None},
            {"labels": {}, "hosts": 1, "idle_timeout_s": None, "priority": 0},
        ),
        (
            Worker(1, "a", CPU),
            {"id": 1, "type": "a", "total": CPU, "free": CPU},
            {"labels": {}, "idle_s": 0.0, "replica": None},
        ),
        (Demand(CPU), {"resources": CPU, "count": 1, "selectors": ()}, {}),
        (Gang([]), {"bundles": (), "strategy": "PACK"}, {"avoid": frozenset()}),
        (Machine("m", "a"), {"name": "m", "type": "a", "deleting": False}, {"replica": None}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_has_its_documented_fields_and_shows_no_others(value, positional, keywords):
    parameters = inspect.signature(type(value)).parameters.values()
    assert [one.name for one in parameters if one.kind != one.KEYWORD_ONLY] == list(positional)
    assert [one.name for one in parameters if one.kind == one.KEYWORD_ONLY] == list(keywords)
    fields = ", ".join(f"{name}={own!r}" for name, own in (positional | keywords).items())
    assert repr(value) == f"{type(value).__name__}({fields})"
    assert attrs.evolve(value) == value


@pytest.mark.parametrize("kind", [PolicyQueue, Dispatcher, engine.AsyncDispatcher])
def test_a_request_has_one_token_and_no_options_unless_it_says_so(kind):
    method = getattr(kind, "enqueue", None) or getattr(kind, "submit", None) or kind.slot
    defaults = {name: one.default for name, one in inspect.signature(method).parameters.items()}
    options = ("tokens", "cached_tokens", "strict_priority", "priority_jump")
    assert [defaults[name] for name in options] == [1, 0, 0, 0]


def test_priorities_have_the_numbers_that_ray_sends():
    assert [int(each) for each in Priority] == [-10, 0, 10]


def test_a_refusal_crosses_to_another_process():
    error = pickle.loads(pickle.dumps(QueueFull("a", "requests", 3, 2)))
    assert str(error) == "class a is full: requests waiting 3, limit 2"
