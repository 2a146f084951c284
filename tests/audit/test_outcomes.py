"""The first answer follows what came of the nodes, and no all-clear goes beyond the log."""

import json
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from schedref.audit.outcome import audit
from schedref.conformance.formats.ray_status import RayStatus
from schedref.conformance.views.ray_releases import Release
from schedref.model.values import UNIT, Map

ALL_CLEAR = "The log shows no node that took"
CAP = "Autoscaler attempted to create more than maxReplicas pods of type gpu."


def say(second, message, level="INFO", file="m.py"):
    return [f"{datetime(2026, 3, 2) + timedelta(seconds=second)},000 {level} {file}:1 -- {message}"]


def life(second, name, *statuses, reason="ok", gap=10):
    """A new instance that goes through these statuses, the last for this reason."""
    lines = say(second, f"New instance QUEUED (id={name}, type=gpu,): new")
    for at, (old, new) in enumerate(zip(("QUEUED", *statuses), statuses, strict=False)):
        why = reason if at == len(statuses) - 1 else "ok"
        lines += move(second + gap * at, name, old, new, why)
    return lines


def move(second, name, old, new, reason="ok"):
    return say(second, f"Update instance {old}->{new} (id={name}, type=gpu,): {reason}")


def retried(*statuses, reason="ok", times=15):
    lives = (life(100 * at, f"i{at}", *statuses, reason=reason) for at in range(times))
    return [line for lines in lives for line in lines]


def raised(error, *frames):
    places = [f'  File "ray/{path}", line 1, in {function}' for path, function in frames]
    return ["Traceback (most recent call last):", *places, error]


def first(lines, release=None):
    return audit(lines, "log", release=release and Release.parse(release)).answers[0]


JOINS = ("REQUESTED", "ALLOCATED", "RAY_RUNNING")
FAILING = retried("REQUESTED", "ALLOCATION_FAILED", reason="no capacity")


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (FAILING, "Every launch of gpu failed for 23 min 30 s, 15 in all: no capacity."),
        (retried(*JOINS[:2], "TERMINATED"), "Every new machine of gpu ended before Ray ran on it"),
        (retried(*JOINS, "TERMINATED"), "Every new node of gpu was lost soon after it joined"),
        (retried(*JOINS, "RAY_STOPPED"), "Every new node of gpu was lost soon after it joined"),
        (FAILING + life(2000, "last", *JOINS), "15 times in 23 min 30 s, a launch of gpu failed"),
    ],
    ids=range(5),
)
def test_launches_are_judged_across_instances(lines, words):
    assert first(lines).what.startswith(words)
    assert first(lines).is_open == ("Every" in words)


@pytest.mark.parametrize(
    ("there", "back", "words"),
    [
        ("RAY_STOP_REQUESTED", "RAY_RUNNING", "Every drain of gpu was refused for 29 min 5 s"),
        ("TERMINATING", "TERMINATION_FAILED", "Every deletion of gpu failed for 29 min 5 s"),
    ],
)
def test_nodes_that_do_not_leave(there, back, words):
    lines = life(0, "a", *JOINS)
    if back != "RAY_RUNNING":
        lines += move(900, "a", "RAY_RUNNING", "RAY_STOP_REQUESTED", "draining")
        lines += move(905, "a", "RAY_STOP_REQUESTED", "RAY_STOPPED")
    old = "RAY_RUNNING" if back == "RAY_RUNNING" else "RAY_STOPPED"
    for second in range(910, 2700, 60):
        lines += move(second, "a", old, there) + move(second + 5, "a", there, back)
        old = back
    assert first(lines).what.startswith(words)


def test_what_is_normal_is_no_setback():
    refused = move(900, "a", "RAY_RUNNING", "RAY_STOP_REQUESTED", "draining")
    refused += move(905, "a", "RAY_STOP_REQUESTED", "RAY_RUNNING")
    old_age = move(5000, "a", "RAY_RUNNING", "TERMINATED")
    one_retry = life(0, "z", "REQUESTED", "ALLOCATION_FAILED") + life(15, "a", *JOINS)
    assert first(one_retry + refused + old_age).what.startswith(ALL_CLEAR)


def test_an_error_is_an_answer_without_any_transition():
    lines = say(0, "The Ray head is ready. Starting the autoscaler.")
    lines += raised("requests.HTTPError: 403 Forbidden", ("autoscaler/config.py", "_fetch"))
    assert first(lines).what.startswith("Nothing scales")
    assert "service account may not read" in first(lines).why


@pytest.mark.parametrize(
    "warning",
    [
        "Instance a(QUEUED) is stuck in QUEUED for 900 seconds.",
        "Failed to fetch RayCluster CR from K8s. Retrying.",
        "The Ray head is not ready. Will check again in 5 seconds.",
        CAP,
    ],
)
def test_a_warning_of_a_stall_is_an_answer(warning):
    assert first(say(0, warning, "WARNING")).what.startswith(f"Ray warned: {warning[:25]}")


def test_errors_of_version_one_outrank_its_last_status():
    lines = ["======== Autoscaler status: 2026-03-02 ========", "Active:", " 1 old"]
    for second in (5, 10):
        lines += say(second, "StandardAutoscaler: Error during", "ERROR", "autoscaler.py")
        lines += raised(
            "ValueError: 'old' is not in list", ("autoscaler/p.py", "_worker_group_index")
        )
    assert first(lines).what.startswith("Nothing scales")
    assert first(lines).defect.id == "reconciler/v1-removed-group-aborts-rounds"


def test_a_traceback_of_serve_names_its_defect():
    lines = raised("OverflowError: int too large", ("serve/request_router.py", "_backoff"))
    assert first(lines).defect.id == "probe/backoff-overflows"
    assert first([line.replace("_backoff", "other") for line in lines]).defect is None


def capped(*after_the_warning):
    lines = life(0, "a", "REQUESTED") + say(0, CAP, "WARNING") + list(after_the_warning)
    for second in (605, 1210):
        lines += move(second, "a", "REQUESTED", "QUEUED") + move(second, "a", "QUEUED", "REQUESTED")
    return lines


def test_a_defect_is_named_only_if_nothing_else_fits():
    assert first(capped()).defect.id == "reconciler/capped-launch-dropped"
    unsure = first(capped(*say(0, "Submitting a scale request: {'gpu': 2}")))
    assert (unsure.defect, unsure.law, len(unsure.causes)) == (None, "", 3)
    assert "quota" in unsure.causes[0].sign

    lines = say(0, "", "ERROR", "autoscaler.py")
    lines += raised("AssertionError", ("autoscaler/p.py", "_initialize_scale_request"))
    reset = first(lines, "2.49")
    assert reset.defect is None
    assert "ray#57539" in reset.causes[0].sign
    assert "restart the" not in str(reset.rows()).lower()
    assert len(first(lines, "2.61").causes) == len(reset.causes) - 1


def rounds(seconds):
    steps = life(0, "a", *JOINS, gap=0)
    lines = []
    for second, step in zip(seconds, steps, strict=True):
        lines += say(second, "Listing pods for RayCluster c") + say(
            second + 0.0, "Fetched pod data at resource version 1"
        )
        lines += say(second, step.partition(" -- ")[2])
    return audit(lines, "log").report.conclusion(strict=True)[0]


def test_rounds_that_are_evenly_far_apart_are_no_stall():
    assert rounds([0, 90, 180, 270]) == 0
    assert rounds([0, 5, 95, 100]) == 1
    assert rounds([0, 90, 400, 490]) == 1


@pytest.mark.parametrize(
    "wrap",
    [
        lambda line: json.dumps({"line": line}),
        lambda line: json.dumps({"line": line}).replace(" ", "\xa0"),
        lambda line: json.dumps({"pod": "head-" + "x" * 200, "at": {"body": line + "\n"}}),
        lambda line: "[pod/head] " + json.dumps({"msg": line, "message": "other"}),
    ],
    ids=range(4),
)
def test_a_wrapped_log_reads_as_the_plain_one(wrap):
    crash = say(0, "", "ERROR", "autoscaler.py") + raised("KeyError: 'a'", ("scheduler.py", "f"))
    for lines in (capped(), crash):
        assert first(map(wrap, lines)) == first(lines)


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("logs/*.log")), ids=str)
def test_no_tail_of_a_log_is_refused(path):
    lines = path.read_text().splitlines()
    for start in (len(lines) // 2, len(lines) - 8):
        assert "idle" not in first(lines[start:]).what


def test_a_tail_without_transitions_is_no_all_clear():
    assert "cannot tell" in first(say(0, "Listing pods for RayCluster c")).what


def status(pending="", failures="", idle="", held="", demands=""):
    return (
        f"=== Autoscaler status: 2026-03-02 11:00:00 ===\nActive:\n 1 head\nIdle:\n {idle}\n"
        f"Pending:\n {pending}\nRecent failures:\n {failures}\nTotal Usage:\n 0.0/8.0 CPU\n"
        f"From request_resources:\n {held}\nPending Demands:\n {demands}"
    ).splitlines()


TASKS = "{'GPU': 1.0}: 2+ pending tasks/actors"
POD = "5d0c: gpu, allocated unassigned cloud instance demo-gpu-worker-x7k2p"
FAILED = "gpu: LaunchFailed (latest_attempt: 10:59:55) - InsufficientInstanceCapacity"


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (status(pending=f"{POD}\n {POD}", demands=TASKS), "2 pods or machines are pending"),
        (status(failures=FAILED, demands=TASKS), "InsufficientInstanceCapacity"),
        (status(demands=f"{TASKS} (2+ using placement groups)"), "2 tasks in a placement group"),
        (status(held="{'CPU': 1}: 9 from request_resources()"), "Work waits: at least 9 of"),
        (status(held="{'CPU': 1}: 8 from request_resources()", idle="2 cpu"), "2 idle nodes"),
        (
            [
                "No available node types can fulfill resource requests {'CPU': 1.0}*3 with label "
                "selectors: [zone LABEL_OPERATOR_IN [b]]."
            ],
            "No group has the label zone=b",
        ),
    ],
    ids=range(6),
)
def test_a_status_is_read_whole(lines, words):
    assert words in f"{first(lines).what} {first(lines).why}"


@pytest.mark.ray
@pytest.mark.parametrize("version", ["v1", "v2"])
def test_what_rays_own_formatter_prints(ray_python, version):
    script = Path(__file__).with_name("rays_status.py")
    read = RayStatus()
    for line in subprocess.check_output([ray_python, script, version], text=True).splitlines():
        read.read(" ".join(line.split()))
    cpu, gpu = Map(CPU=UNIT), Map(GPU=UNIT)
    assert (read.active, read.launching) == ({"head": 1}, {"gpu": 3})
    assert read.failures["spot"].endswith("no capacity")
    assert (+read.tasks, +read.tasks_in_groups, read.held) == ({gpu: 2}, {cpu: 20}, {cpu: 9})
    assert read.usage["CPU"] == (2 * UNIT, 8 * UNIT)
    assert read.unmet_request


@pytest.mark.parametrize(
    ("word", "defect"),
    [
        ("overflowerror", "probe/backoff-overflows"),
        ("_compute_to_launch", "reconciler/one-node-cold-start"),
        ("65416", "reconciler/terminated-twice"),
        ("ray#65416", "reconciler/terminated-twice"),
    ],
)
def test_findings_by_a_word(schedref, word, defect):
    shown = schedref("findings", word).output
    assert defect in shown
    assert shown.count("/") < 6
    assert schedref("findings", "654").exit_code == 2
