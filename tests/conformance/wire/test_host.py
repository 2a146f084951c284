"""`--target module:attribute`."""

import json

import pytest

from schedref.conformance import registry, target
from schedref.conformance.checking import one_component as check
from schedref.conformance.running import shrink

MISBEHAVING = """
class Mine(Adapter):
    def step(self, command):
        if command["replicas"] == 2:
            print(os.getpid(), file=open("pids", "a"), flush=True)
            {}
        return super().step(command)
"""


@pytest.mark.parametrize(
    "source",
    [
        "Mine = Adapter",
        "Mine = Adapter()",
        "def Mine():\n    print('chatter')\n    return Adapter()",
        "from schedref.conformance.components.delay.engine import DelayEngine as Mine",
    ],
)
def test_a_class_an_instance_a_factory_or_a_typed_target(schedref, adapters, source):
    adapters(source)
    done = schedref("check", "delay", "--target", "mine:Mine", "--cases", 30, "--strict")
    assert done.exit_code == 0, done.output
    # Only the engine takes bad input.
    assert f"Laws: {6 + ('DelayEngine' in source)} passed" in done.stdout


def test_components_that_it_does_not_offer_are_only_in_the_report(schedref, adapters, tmp_path):
    done = schedref("check", "--target", "my_delay:Adapter", "--cases", 5, "--json", "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    others = [name for name in registry.component_names() if name != "delay"]
    assert (done.exit_code, list(report["components"])) == (0, ["delay"])
    assert list(report.get("not_offered", ())) == others
    assert not any(other in done.stdout for other in others)


@pytest.mark.parametrize(
    ("misdeed", "actual"),
    [
        ("os._exit(9)", "the process ended with status 9"),
        ("sys.exit(0)", "SystemExit: 0"),
        ("raise KeyError('k')", "KeyError: 'k'"),
        ("signal.pthread_sigmask(0, signal.valid_signals()); time.sleep(600)", "no reply"),
        ("sum(range(10**15))", "no reply"),
    ],
)
def test_blocking_spinning_and_exiting_are_findings(
    schedref, adapters, tmp_path, all_gone, monkeypatch, misdeed, actual
):
    if actual == "no reply":
        monkeypatch.setattr(target.Target, "timeout_seconds", 1.0)
        monkeypatch.setattr(check, "HUNG_CASES_MAX", 1)
        monkeypatch.setattr(shrink, "STALLS_MAX", 1)
    adapters(MISBEHAVING.format(misdeed))
    done = schedref("check", "delay", "--target", "mine:Mine", "--cases", 2)
    assert done.exit_code == 1, done.output
    trace = json.loads((tmp_path / "schedref-out" / "delay.responds.1.json").read_text())
    assert trace["verdict"]["actual"].startswith(actual)
    assert [step["command"]["replicas"] for step in trace["steps"]] == [2]
    assert all_gone(tmp_path / "pids")


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        ("", 2, "cannot load mine:Mine: AttributeError"),
        ("import absent", 2, "No module named 'absent'"),
        ("Mine = 3", 2, "an adapter needs reset(config) and step(command)"),
        ("def Mine(size): pass", 2, "calling it with no arguments raised TypeError"),
        ("class Mine(Adapter): component = 'other'", 3, "it offers other"),
        ("class Mine(Adapter): step = lambda *_: {1}", 3, "reply is not plain JSON"),
        ("class Mine(Adapter): reset = lambda *_: 1 / 0", 3, "ZeroDivisionError"),
    ],
)
def test_a_wrong_adapter_is_not_held_against_the_implementation(
    schedref, adapters, source, status, message
):
    adapters(source)
    done = schedref("check", "delay", "--target", "mine:Mine")
    assert done.exit_code == status
    assert message in done.stderr
