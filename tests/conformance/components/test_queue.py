import json
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.adapters.dynamo import service as dynamo_service
from schedref.conformance.components.queue.planted_bugs import DynamoCredit
from schedref.conformance.errors import CannotJudge
from schedref.conformance.exploring.exhaustive import explore
from schedref.conformance.formats import codec
from schedref.conformance.formats.report import Status
from schedref.conformance.formats.trace import read_trace
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import run_case, walk
from schedref.conformance.views.story import tell

QUEUE = registry.component("queue")
SHARES = "queue.shares-follow-weights"
BOTH_WAYS = {"small-requests", "large-requests"}
AGREEMENT_STEPS = int(os.environ.get("SCHEDREF_DYNAMO_STEPS", "2000"))


@pytest.mark.slow
def test_the_scope_is_exhausted():
    section = explore(QUEUE)
    assert {result.status for result in section.results} == {Status.PASSED}
    assert (section.facts["states"], section.facts["finished"]) == (3687, True)


def test_search_finds_both_ways_in_which_dynamos_rule_skews_shares():
    with closing(open_target(QUEUE, TargetSpec("fault:dynamo-credit"))) as target:
        runs = [walk(QUEUE, target, 0, index, [QUEUE.law(SHARES)]) for index in range(300)]
    assert {kind for run in runs for _, kind in run.findings} == BOTH_WAYS


def test_without_dynamo_the_target_cannot_be_judged(schedref):
    result = schedref("check", "queue", "--target", "dynamo", "--python", sys.executable)
    assert result.exit_code == 3
    assert "ai-dynamo-runtime is not installed" in result.output


def test_the_service_is_refused_where_it_cannot_be_isolated(monkeypatch):
    monkeypatch.setattr(dynamo_service, "_enter_private_network", lambda: "not permitted")
    monkeypatch.delenv(dynamo_service.OPT_IN, raising=False)
    with pytest.raises(CannotJudge, match=rf"not permitted.*{dynamo_service.OPT_IN}=1"):
        dynamo_service.isolate()


@pytest.fixture
def dynamo(dynamo_python):
    with closing(open_target(QUEUE, TargetSpec("dynamo", dynamo_python))) as target:
        yield target


@pytest.mark.dynamo
def test_isolation_leaves_only_loopback():
    script = (
        "import json, os, socket; from schedref.conformance.adapters.dynamo.service import isolate;"
        "isolate(); print(json.dumps([os.readlink('/proc/self/ns/net'), socket.if_nameindex()]))"
    )
    namespace, interfaces = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert namespace != os.readlink("/proc/self/ns/net")  # noqa: PTH115
    assert [1, "lo"] in interfaces


@pytest.mark.dynamo
def test_search_finds_both_defects_in_dynamo(search_upstream, dynamo_python):
    name, broken = search_upstream("queue", "dynamo", dynamo_python, cases=40)
    assert name == "Dynamo 1.6.1"
    assert set(broken) == {SHARES, "queue.matches-reference"}
    assert {trace.verdict.kind for trace in broken[SHARES]} == BOTH_WAYS


@pytest.mark.dynamo
def test_with_dynamos_credit_rule_the_model_agrees_with_dynamo(dynamo):
    like_dynamo = evolve(QUEUE, model=DynamoCredit)
    steps = index = 0
    while steps < AGREEMENT_STEPS:
        run = walk(like_dynamo, dynamo, 1, index)
        others = [found for found in run.findings.values() if found.law != SHARES]
        assert [tell(run.trace(found)) for found in others] == []
        steps, index = steps + len(run.steps), index + 1


@pytest.mark.dynamo
@pytest.mark.parametrize("command", ["explore", "prove"])
def test_what_is_found_in_the_fault_replays_on_dynamo(schedref, dynamo, dynamo_python, command):
    assert schedref(command, "--fault", "dynamo-credit").exit_code == 1
    paths = sorted(Path("schedref-out").glob(f"{SHARES}.*.json"))
    assert paths
    for trace in map(read_trace, paths):
        run = run_case(QUEUE, dynamo, trace.case)
        assert run.findings[SHARES, trace.verdict.kind] == trace.verdict
    replayed = schedref("replay", paths[0], "--target", "dynamo", "--python", dynamo_python)
    assert replayed.exit_code == 1


@pytest.mark.dynamo
def test_a_stopped_service_is_no_verdict(dynamo_python):
    script = (
        "import os, signal, sys, types\n"
        "package = sys.modules['schedref'] = types.ModuleType('schedref')\n"
        "package.__path__ = [sys.argv[1]]\n"
        "from schedref.conformance.adapters.dynamo import queue, service\n"
        "service.STEP_SECONDS = 0.2\n"
        "adapter = queue.DynamoQueue()\n"
        "adapter.reset(__import__('json').loads(sys.argv[2]))\n"
        "os.kill(adapter._service._process.pid, signal.SIGSTOP)\n"
        "adapter.step({'type': 'inspect'})\n"
    )
    config = evolve(read_trace(QUEUE.scenarios / "unequal-sizes.json").config, workers=0)
    plain = json.dumps(codec.encode(config, QUEUE.messages.config))
    arguments = [dynamo_python, "-c", script, str(QUEUE.scenarios.parents[2]), plain]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=120)
    assert "CannotJudge: lost track of Dynamo's service: no rest within 0.2 s" in done.stderr
