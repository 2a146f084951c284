"""The engine gives the model's replies, and one that is wrong for a single value does not."""

import inspect
import sys
import textwrap

import pytest

from schedref import engine
from schedref.conformance import registry
from schedref.conformance.exploring.prove import BOUNDED, prove_engine
from schedref.conformance.formats.report import Status
from schedref.conformance.formats.trace import dumps

PROVED = [each.name for each in registry.components() if each.engine_proofs_at]


def test_the_four_main_classes_have_proofs():
    assert {"delay", "queue", "capacity", "coordinator"} <= set(PROVED)


@pytest.mark.parametrize("name", PROVED)
def test_the_engine_gives_the_models_replies(name):
    [result] = prove_engine(registry.component(name)).results
    assert (result.status, result.details.get("strength")) == (Status.PASSED, BOUNDED), result


def plant(monkeypatch, method, statement):
    """Puts a statement first in a method, among the module's own globals."""
    source = textwrap.dedent(inspect.getsource(method))
    head, arrow, body = source.partition(" -> ")
    returns, _, body = body.partition(":\n")
    defined, module = {}, sys.modules[method.__module__]
    exec(f"{head}{arrow}{returns}:\n    {statement}\n{body}", vars(module), defined)
    owner = getattr(module, method.__qualname__.partition(".")[0])
    monkeypatch.setattr(owner, method.__name__, defined[method.__name__])


@pytest.mark.parametrize(
    ("name", "method", "statement", "shown"),
    [
        ("delay", engine.ScalingDelay.decide, "wanted += wanted == 7919", "7919"),
        (
            "delay",
            engine.ScalingDelay.__init__,
            "upscale_delay_s *= upscale_delay_s != 7.919",
            "7919",
        ),
        ("queue", engine.PolicyQueue.enqueue, "cached_tokens += tokens == 7919", "7919"),
        (
            "capacity",
            engine.CapacityQueue.register,
            "limit = 1 if limit == 7919 else limit",
            "7919",
        ),
        (
            "coordinator",
            engine.Coordinator.request,
            "bundles = [each for each in bundles if each.get('CPU') != 7919]",
            "79190000",
        ),
    ],
)
def test_a_single_rare_value_is_refuted(monkeypatch, name, method, statement, shown):
    plant(monkeypatch, method, statement)
    [result] = prove_engine(registry.component(name)).results
    assert result.status is Status.FAILED
    assert shown in dumps(result.traces[0])


def test_what_cannot_run_on_unknowns_is_not_proved(monkeypatch):
    plant(monkeypatch, engine.ScalingDelay.decide, "wanted += wanted in {7919}")
    [result] = prove_engine(registry.component("delay")).results
    assert result.status is Status.INCONCLUSIVE


def test_an_error_that_only_unknowns_cause_is_no_refutation(monkeypatch):
    """The coordinator's world turns any error into a reply."""
    plant(
        monkeypatch,
        engine.Coordinator.request,
        "[range(int(n)) for b in bundles for n in b.values()]",
    )
    [result] = prove_engine(registry.component("coordinator")).results
    assert result.status is Status.INCONCLUSIVE


def test_the_engine_is_left_as_it_was(schedref):
    done = schedref("prove", "delay", "--target", "engine")
    assert (done.exit_code, "0 laws proved, 1 bounded" in done.output) == (0, True)
    assert "int" not in vars(sys.modules[engine.ScalingDelay.__module__])


@pytest.mark.parametrize("options", [("policy",), ("--fault", "overshoots")])
def test_what_has_no_proof_is_refused(schedref, options):
    assert schedref("prove", *options, "--target", "engine").exit_code == 2


def test_an_engine_without_proofs_is_not_taken_for_a_model_without_them(schedref, monkeypatch):
    chosen = registry.components(["delay", "policy"])
    monkeypatch.setattr("schedref.cli.prove.components_for", lambda spec, names: chosen)
    done = schedref("prove", "--target", "engine")
    assert "Cannot judge policy: the engine has no proofs" in done.output
