"""The engine refines the models, and one that is wrong for one value, or late, does not."""

import inspect
import sys
import textwrap

import pytest
from attrs import evolve

from schedref import engine
from schedref.conformance import registry
from schedref.conformance.checking.every_edge import search_engine
from schedref.conformance.exploring.prove import PROVED, prove_engine, strength
from schedref.conformance.formats.report import Status
from schedref.conformance.formats.trace import dumps
from schedref.engine.capacity import _queue
from schedref.engine.queue import _lanes
from schedref.engine.scheduler import _auction, _cluster, _packing
from schedref.invariants.probe.scope import ProbeScope

PROOFS = ()


@pytest.mark.parametrize("name", ["delay", "queue", "capacity", "coordinator"])
def test_what_is_proved_of_a_model_is_proved_of_its_engine(name):
    component = registry.component(name)
    of_the_model, of_the_engine = (
        {law.name for law in component.laws if strength(proofs, law.name) == PROVED}
        for proofs in (component.proofs(), component.engine_proofs())
    )
    assert f"{name}.matches-reference" in of_the_engine
    assert of_the_model - of_the_engine <= {
        "queue.memory-is-bounded",
        "queue.least-loaded-with-room",
    }


@pytest.mark.parametrize(
    "name", [one.name for one in registry.components() if one.engine_proofs_at]
)
@pytest.mark.slow
@pytest.mark.long
def test_the_engines_proofs_hold(name):
    component = registry.component(name)
    for result in prove_engine(component).results:
        word = strength(component.engine_proofs(), result.law.name)
        assert result.status is (Status.PASSED if word else Status.SKIPPED), result.reason


@pytest.fixture
def results(monkeypatch):
    def of(name, proof=None, **options):
        component = registry.component(name)
        chosen = [one for one in component.engine_proofs() if proof in (None, one.name)]
        monkeypatch.setitem(globals(), "PROOFS", chosen)
        section = prove_engine(evolve(component, engine_proofs_at=f"{__name__}:PROOFS"), **options)
        return {result.law.name.partition(".")[2]: result for result in section.results}

    return of


def plant(monkeypatch, method, statement):
    """Puts a statement first in a method, among the module's own globals."""
    source = textwrap.dedent(inspect.getsource(method))
    head, arrow, body = source.partition(" -> ")
    returns, _, body = body.partition(":\n")
    defined, module = {}, sys.modules[method.__module__]
    exec(f"{head}{arrow}{returns}:\n    {statement}\n{body}", vars(module), defined)
    owner = getattr(module, method.__qualname__.partition(".")[0])
    monkeypatch.setattr(owner, method.__name__, defined[method.__name__])


DECIDE, ENQUEUE = engine.ScalingDelay.decide, engine.PolicyQueue.enqueue
REGISTER, REQUEST = engine.CapacityQueue.register, engine.Coordinator.request
INSERT, LEAVE = _lanes.Backlog.insert, _queue._Hold.__aexit__


@pytest.mark.parametrize(
    ("name", "proof", "method", "statement"),
    [
        ("delay", None, DECIDE, "wanted += wanted == 7919"),
        (
            "delay",
            None,
            engine.ScalingDelay.__init__,
            "upscale_delay_s *= upscale_delay_s != 7.919",
        ),
        ("queue", "counters", ENQUEUE, "cached_tokens += tokens == 7919"),
        ("queue", "wspt", INSERT, "jump *= jump != 7919 or self.policy != 'wspt'"),
        ("capacity", "blocks", LEAVE, "if self._token.serial == 7919: return"),
        ("capacity", "changes", REGISTER, "limit = 1 if limit == 7919 else limit"),
        ("coordinator", "expiry", REQUEST, "bundles = [b for b in bundles if b['CPU'] != 7919]"),
    ],
)
def test_a_single_rare_value_is_not_proved(monkeypatch, results, name, proof, method, statement):
    plant(monkeypatch, method, statement)
    [attempt] = results(name, proof, is_quick=True)["matches-reference"].details["proofs"]
    assert attempt["outcome"] != PROVED
    assert name == "delay" or 7919 in attempt["refuted_by"].values()


def test_a_single_rare_value_gives_a_trace(monkeypatch, results):
    plant(monkeypatch, DECIDE, "wanted += wanted == 7919")
    assert "7919" in dumps(results("delay")["matches-reference"].traces[0])


COUNTS = "self._calls = getattr(self, '_calls', 0) + 1"


@pytest.mark.parametrize(
    ("name", "proof", "method", "statement"),
    [
        ("delay", None, DECIDE, f"{COUNTS}; wanted += self._calls > 10**5"),
        ("delay", None, DECIDE, "ScalingDelay.calls = getattr(ScalingDelay, 'calls', 0) + 1"),
        ("delay", None, DECIDE, "wanted += self._clock() > 10**9"),
        ("queue", "counters", ENQUEUE, f"{COUNTS}; tokens += self._calls > 10**5"),
        ("queue", "counters", ENQUEUE, "tokens += next(self._turn._sequence) > 10**5"),
        ("capacity", "changes", engine.CapacityQueue.release, COUNTS),
        ("capacity", "changes", REGISTER, "self._loads.append(10**5 + len(self._loads))"),
        ("coordinator", "expiry", engine.Coordinator.tick, COUNTS),
        ("coordinator", "expiry", REQUEST, "bundles *= next(self._numbers) < 10**5"),
        ("capacity", "blocks", engine.CapacityQueue.hold, COUNTS),
    ],
)
def test_an_engine_that_may_go_wrong_late_is_not_proved(
    monkeypatch, results, name, proof, method, statement
):
    monkeypatch.setattr(engine.ScalingDelay, "calls", 0, raising=False)
    plant(monkeypatch, method, statement)
    [attempt] = results(name, proof, is_quick=True)["matches-reference"].details["proofs"]
    assert attempt["outcome"] != PROVED


@pytest.mark.parametrize(
    ("law", "proof", "method", "statement"),
    [
        (
            "plans-fit",
            "fractions",
            _auction.Auction._start,
            "self._bins[bidder].free = tuple(n + (n == 7919) for n in self._bins[bidder].free)",
        ),
        (
            "plans-keep-limits",
            "a-minimum",
            _packing.Quota.room,
            "if self._types[name].resources['CPU'] == 7919: return 2",
        ),
        (
            "plans-stop-no-needed-node",
            "two-workers",
            _cluster.Cluster._attempt,
            "self._runs = [run._replace(first=run.first or None) for run in self._runs]",
        ),
    ],
)
def test_a_wrong_plan_is_refuted(monkeypatch, results, law, proof, method, statement):
    plant(monkeypatch, method, statement)
    assert results("reconciler", proof, is_quick=True)[law].status is Status.FAILED


def test_a_scheduler_that_counts_its_calls_is_not_proved(monkeypatch, results):
    plant(monkeypatch, engine.DemandScheduler.schedule, COUNTS)
    assert "does not keep" in results("reconciler", "fractions")["plans-fit"].reason


def test_what_cannot_run_on_unknowns_is_not_proved(monkeypatch, results):
    plant(monkeypatch, DECIDE, "wanted += wanted in {7919}")
    assert results("delay")["matches-reference"].status is Status.INCONCLUSIVE


def test_an_error_that_only_unknowns_cause_is_no_refutation(monkeypatch, results):
    """The coordinator's world turns any error into a reply."""
    plant(monkeypatch, REQUEST, "[range(int(n)) for b in bundles for n in b.values()]")
    result = results("coordinator", "expiry", is_quick=True)["matches-reference"]
    assert (result.status, "cannot be followed" in result.reason) == (Status.INCONCLUSIVE, True)


def test_the_engine_is_left_as_it_was(schedref):
    done = schedref("prove", "delay", "--target", "engine")
    assert (done.exit_code, "6 laws proved, 0 bounded" in done.output) == (0, True)
    assert "int" not in vars(sys.modules[engine.ScalingDelay.__module__])


@pytest.mark.parametrize("options", [("policy",), ("--fault", "overshoots")])
def test_what_has_no_proof_is_refused(schedref, options):
    assert schedref("prove", *options, "--target", "engine").exit_code == 2


def test_an_engine_without_proofs_is_not_taken_for_a_model_without_them(schedref, monkeypatch):
    chosen = registry.components(["delay", "policy"])
    monkeypatch.setattr("schedref.cli.prove.components_for", lambda spec, names: chosen)
    done = schedref("prove", "--target", "engine")
    assert "Cannot judge policy: the engine has no proofs" in done.output


@pytest.fixture
def one_request(monkeypatch):
    monkeypatch.setattr(ProbeScope, "instead_of_proofs", {"requests": 1})


def test_what_is_searched_is_not_called_proved(schedref, one_request):
    done = schedref("prove", "probe", "--target", "engine")
    assert (done.exit_code, "0 laws proved, 0 bounded, 20 searched" in done.output) == (0, True)
    assert "requests that wait: at most 1." in done.output
    assert "probe.requests-in-order" in done.output.partition("Neither: ")[2]


def test_the_search_finds_a_wrong_engine(schedref, monkeypatch, one_request):
    plant(monkeypatch, engine.Router.choose, "raise TimeoutError")
    assert schedref("prove", "probe", "--target", "engine").exit_code == 1


@pytest.mark.matrix
@pytest.mark.parametrize("name", ["pool", "probe", "reconciler"])
def test_the_search_puts_every_must_to_the_test_but_those_about_time(name):
    component = registry.component(name)
    musts = (one for one in search_engine(component).results if one.law.level == "must")
    assert {one.law.name for one in musts if one.status != "passed"} <= component.timed_laws


@pytest.mark.matrix
@pytest.mark.parametrize("name", ["capacity", "queue", "reconciler"])
def test_the_deep_proofs_hold(name):
    results = prove_engine(registry.component(name), is_deep=True).results
    assert {one.status for one in results} <= {Status.PASSED, Status.SKIPPED}
