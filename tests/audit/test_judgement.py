"""Where the audit draws the line between a breach and a log that only looks like one."""

import tracemalloc
from datetime import datetime, timedelta
from itertools import pairwise

import pytest

from schedref.audit import auditor, reader, roster
from schedref.audit.findings import COLD_START, PACE, ROUNDS, STUCK, Limits
from schedref.audit.outcome import audit
from schedref.conformance.errors import InputError
from schedref.model.reconciler.lifecycle import Status

START = datetime(2025, 3, 9, 1, 10)
REASONS = {
    "QUEUED": "queuing new instance of gpu from scheduler",
    "REQUESTED": "requested to launch gpu with request id 7",
    "ALLOCATED": "allocated unassigned cloud instance pod-{}",
    "RAY_RUNNING": "ray node node-{} is RUNNING",
}


def say(second, message, level="INFO", file="monitor.py"):
    time = (START + timedelta(seconds=second)).isoformat(" ", "milliseconds").replace(".", ",")
    return [f"{time}\t{level} {file}:1 -- {message}"]


def move(second, names, old, new, reason=None):
    opening = f"Update instance {old}->{new}" if old else f"New instance {new}"
    return [
        line
        for name in names
        for line in say(
            second,
            f"{opening} (id={name}, type=gpu, cloud_instance_id=, ray_id=): "
            + (reason or REASONS.get(new, "no reason")).format(name),
        )
    ]


def beats(first, last=None):
    seconds = range(first, (last or first) + 1, 5)
    return [line for one in seconds for line in say(one, "Listing pods for RayCluster c")]


def launch(second, names):
    return move(second, names, None, "QUEUED") + move(second, names, "QUEUED", "REQUESTED")


def found(lines, law, *settings):
    kinds = audit(lines, "log", *settings).findings.series.get(law, {})
    return [occurrence.what for series in kinds.values() for occurrence, _ in series.kept]


def verdict(lines, law, *settings):
    results = audit(lines, "log", *settings).report.results
    return next(one.status for one in results if one.law.name == law)


ONE_OF_FIVE = move(0, "abcde", None, "QUEUED") + move(0, "a", "QUEUED", "REQUESTED")
ANSWERED = ONE_OF_FIVE + move(5, "a", "REQUESTED", "ALLOCATED")
THE_REST = move(245, "bcde", "QUEUED", "REQUESTED")


def test_transitions_alone_show_a_throttled_start_and_a_stall():
    assert found(ANSWERED + THE_REST, PACE) == [
        "silent for 240 s while 5 instances waited (4 QUEUED, 1 ALLOCATED)"
    ]
    assert found(ANSWERED + THE_REST, COLD_START) == [
        "the first round launched 1 of 5 queued nodes of gpu"
    ]


def test_a_launch_of_one_is_inconclusive_until_the_limits_are_known():
    assert verdict(ANSWERED, COLD_START) == "inconclusive"
    assert verdict(ANSWERED, COLD_START, Limits(100_000, None)) == "inconclusive"
    assert verdict(ANSWERED, COLD_START, Limits(100_000, 10)) == "failed"
    assert not found(ANSWERED, COLD_START, Limits(100_000, 1))


def test_a_worker_from_before_the_excerpt_means_that_the_start_was_not_cold():
    older = move(10, "z", "REQUESTED", "ALLOCATED")
    assert not found(ANSWERED + older + THE_REST, COLD_START)


def test_a_queue_behind_full_launch_slots_is_no_stall():
    lines = move(0, "abcde", None, "QUEUED") + move(0, "ab", "QUEUED", "REQUESTED")
    lines += move(200, "ab", "REQUESTED", "ALLOCATED") + move(200, "cd", "QUEUED", "REQUESTED")
    assert not found(lines, PACE)
    assert found(lines, PACE, Limits(None, 10))


def test_slots_held_by_requests_from_before_the_excerpt_are_no_stall():
    lines = move(0, "ab", None, "QUEUED") + move(200, "z", "REQUESTED", "ALLOCATED")
    assert not found(lines + move(200, "a", "QUEUED", "REQUESTED"), PACE)


def test_one_instances_lines_show_no_stall():
    lines = move(0, "a", None, "QUEUED") + move(200, "a", "QUEUED", "REQUESTED")
    assert not found(lines + move(205, "a", "REQUESTED", "ALLOCATED"), PACE)


def test_a_slow_boot_is_no_stall_where_rounds_write_nothing():
    lines = launch(0, "ab") + move(5, "ab", "REQUESTED", "ALLOCATED")
    booted = move(400, "ab", "ALLOCATED", "RAY_RUNNING")
    assert not found(lines + booted, PACE)
    assert not found(beats(0) + lines + booted, PACE)
    assert found(beats(0) + lines + beats(400) + booted, PACE)


@pytest.mark.parametrize(("second", "stalls"), [(60, 0), (61, 1)])
def test_a_minute_of_silence_is_allowed(second, stalls):
    assert len(found(beats(0) + launch(0, "a") + beats(second), PACE)) == stalls


def test_a_long_round_that_ends_by_planning_nodes_is_a_stall():
    assert found(beats(0, 10) + launch(300, "ab"), PACE)
    assert not found(beats(0, 10) + beats(300) + launch(300, "ab"), PACE)


def test_an_instance_from_before_the_excerpt_waited_through_the_silence():
    lines = beats(0, 10) + beats(300) + move(300, "a", "QUEUED", "REQUESTED")
    assert found(lines, PACE) == ["silent for 290 s while 1 instance waited (1 QUEUED)"]


@pytest.mark.parametrize(
    "after",
    [
        beats(900) + say(901, "session_name: s"),
        beats(900)
        + move(900, "h", None, "ALLOCATED", "allocated unmanaged cloud instance :h (HEAD)"),
        beats(900)
        + move(900, "n", None, "ALLOCATED", "allocated unmanaged cloud instance :pod-a x"),
        beats(900) + move(900, "a", "RAY_RUNNING", "RAY_STOPPED"),
        ["<snip>", *beats(900)],
        say(10, "GCS is in passive mode. Autoscaling stays paused.") + beats(900),
    ],
    ids=[
        "restart",
        "head found again",
        "machine found again",
        "missing lines",
        "marked cut",
        "standby",
    ],
)
def test_silence_is_excused(after):
    lines = beats(0) + launch(0, "a") + beats(5) + move(5, "a", "REQUESTED", "ALLOCATED")
    assert not found(lines + after, PACE)


def test_summer_time_is_no_stall():
    lines = beats(2990) + launch(2990, "a") + beats(2997)
    assert not found(lines + beats(6602), PACE)
    assert found(lines + beats(6700), PACE)


WAITS = launch(0, "a") + beats(0, 900)


def test_an_instance_outstays_its_timeout():
    stuck = ["instance a of gpu stayed in REQUESTED for 900 s"]
    assert found(WAITS, STUCK) == stuck
    assert found(WAITS + move(900, "a", "REQUESTED", "ALLOCATED"), STUCK) == stuck
    assert not found(launch(0, "a") + beats(0, 660), STUCK)


def test_a_raised_timeout_is_taken_from_the_caller_or_the_log():
    assert not found(WAITS, STUCK, None, {Status.REQUESTED: 900_000})
    lines = launch(0, "b") + WAITS + move(900, "a", "REQUESTED", "ALLOCATED") + beats(905, 1205)
    lines += move(1205, "b", "REQUESTED", "QUEUED", "queue again to launch after timeout=1200s")
    assert not found(lines, STUCK)


def test_a_stall_is_not_blamed_on_the_instance_too():
    lines = beats(0) + launch(0, "a") + beats(900) + move(900, "a", "REQUESTED", "ALLOCATED")
    assert found(lines, PACE) and not found(lines, STUCK)


def test_a_refused_change_discards_its_whole_batch():
    lines = move(0, "a", "REQUESTED", "ALLOCATED") + move(0, "b", "QUEUED", "REQUESTED")
    lines += move(5, "a", "ALLOCATED", "TERMINATING", "terminating ray: too many")
    lines += move(5, "b", "REQUESTED", "RAY_STOP_REQUESTED", "draining ray: too many")
    at_end = {one.status.value: one.at_end for one in audit(lines, "log").statuses}
    assert at_end == {"REQUESTED": 1, "ALLOCATED": 1}


def test_an_edge_that_only_an_older_release_refuses():
    error = "Invalid status transition from TERMINATION_FAILED to TERMINATED"
    lines = move(0, "a", "TERMINATION_FAILED", "TERMINATED") + say(0, error, "ERROR")
    done = audit(lines, "log")
    ((occurrence, _),) = done.findings.series[ROUNDS]["illegal transition"].kept
    assert "later releases allow" in occurrence.cause
    assert [one.status for one in done.statuses] == [Status.TERMINATION_FAILED]


def test_only_a_traceback_that_ends_a_round_counts():
    trace = ["Traceback (most recent call last):", '  File "a.py", line 1, in get', "OSError: no"]
    lines = launch(0, "a") + say(5, "Failed to fetch RayCluster CR", "ERROR", "config.py") + trace
    assert not found(lines + beats(10), ROUNDS)
    lines += say(10, "no", "ERROR", "autoscaler.py") + trace
    lines += say(10, "No autoscaling state to report.", "WARNING")
    lines += say(15, "No autoscaling state to report.", "WARNING")
    assert found(lines, ROUNDS) == ["OSError: no", reader.UNSEEN_ERROR]


def test_a_status_of_a_later_release_is_no_breach():
    done = audit(launch(0, "a") + move(5, "a", "REQUESTED", "RESIZING"), "log")
    assert not done.findings.series and "unknown-status" in done.findings.remarks


def test_lines_without_times_are_judged_for_their_edges_alone():
    lines = [
        line.partition(" -- ")[2] for line in WAITS + move(900, "a", "REQUESTED", "TERMINATED")
    ]
    assert list(audit(lines, "log").findings.series) == ["reconciler.legal-transitions"]
    assert verdict(lines, STUCK) == verdict(lines, PACE) == "inconclusive"


def test_too_many_live_instances_are_refused(monkeypatch):
    for module in (auditor, roster):
        monkeypatch.setattr(module, "INSTANCES_MAX", 3)
    for lines in (launch(0, "abcd"), launch(0, "ab") + launch(5, "cd")):
        with pytest.raises(InputError, match="limit of 3 live instances"):
            audit(lines, "log")


def test_memory_follows_the_live_instances(monkeypatch):
    monkeypatch.setattr(reader, "RECENT_MAX", 16)

    def peak(lives):
        def lines():
            for number in range(lives):
                name, second = [f"i{number}"], number // 10 * 5
                yield from launch(second, name) + move(second, name, "REQUESTED", "ALLOCATED")
                yield from move(second, name, "ALLOCATED", "TERMINATED")

        tracemalloc.start()
        audit(lines(), "log")
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(750) < peak(150) + 50_000


def told(lines):
    return [(one.what, one.defect and one.defect.id) for one in audit(lines, "log").answers]


def is_broken(lines):
    return audit(lines, "log").report.conclusion(strict=True)[0] == 1


CAP = say(0, "Autoscaler attempted to create more than maxReplicas pods of type gpu.", "WARNING")
CAPPED = beats(0) + launch(0, "a") + CAP + beats(5, 20)
ROOM = move(20, "z", "TERMINATING", "TERMINATED")


def retried(first, last):
    lines = beats(first, 605) + move(605, "a", "REQUESTED", "QUEUED")
    return lines + move(605, "a", "QUEUED", "REQUESTED") + beats(610, last)


def test_a_launch_that_was_dropped_at_the_maximum():
    dropped = "reconciler/capped-launch-dropped"
    assert told(CAPPED + ROOM + beats(25, 90)) == [
        ("Work has waited 90 s for a node of gpu (instance a).", dropped)
    ]
    lines = CAPPED + retried(25, 900) + move(900, "a", "REQUESTED", "ALLOCATION_FAILED")
    assert told(lines) == [("Work waited 15 min for a node of gpu (instance a).", dropped)]
    assert is_broken(lines)


@pytest.mark.parametrize(
    "lines",
    [
        CAPPED + beats(25, 300),
        CAPPED + ROOM + beats(25, 70) + move(70, "a", "REQUESTED", "ALLOCATED") + beats(75, 90),
        beats(0) + launch(0, "a") + retried(5, 900),
        beats(0) + launch(0, "a") + [CAP[0].replace("gpu", "cpu")] + retried(5, 900),
        [
            *(beats(0) + launch(0, "ab") + CAP + beats(5)),
            *(move(5, "b", "REQUESTED", "ALLOCATION_FAILED") + retried(10, 900)),
        ],
    ],
    ids=["still no room", "answered", "a quota", "another group", "reported as failed"],
)
def test_no_launch_was_dropped(lines):
    assert not is_broken(lines)


def head(second, name, *statuses):
    reason = f"allocated unmanaged worker cloud instance from ray node: {name}"
    lines = [
        line
        for old, new in pairwise(statuses)
        for line in move(second, name, old, new, None if old else reason)
    ]
    return [line.replace("type=gpu", "type=headgroup") for line in lines]


def test_a_restart_of_the_head_is_not_one_of_the_autoscaler():
    def remarks(lines):
        return list(audit(lines, "log").findings.remarks)

    born = (None, "ALLOCATED", "RAY_RUNNING")
    two_heads = beats(0) + head(0, "g", *born) + beats(5, 30) + head(30, "h", *born)
    assert remarks(two_heads) == ["restart"]
    lines = two_heads + head(30, "g", "RAY_RUNNING", "RAY_STOPPED", "TERMINATING") + beats(35, 335)
    assert remarks(lines) == ["head-restart"] and not is_broken(lines)
    lines += head(335, "g", "TERMINATING", "TERMINATION_FAILED", "TERMINATING")
    [answer] = audit(lines, "log").answers
    assert answer.defect.id == "reconciler/head-restart-loops" and is_broken(lines)
    assert answer.since.time.endswith("01:10:30")
    assert "Restart the autoscaler" in answer.remedy


def test_a_long_wait_that_is_lawful_is_an_answer():
    pending = beats(0) + launch(0, "abc") + beats(5) + move(5, "abc", "REQUESTED", "ALLOCATED")
    lines = pending + beats(10, 305) + move(305, "a", "ALLOCATED", "RAY_RUNNING") + beats(310, 3005)
    assert told(lines) == [
        ("2 pods of gpu have been pending for up to 50 min.", None),
        ("1 pod of gpu was pending for 5 min.", None),
    ]
    assert not is_broken(lines)
    assert "work waits for 3 new nodes" in told(pending + beats(10, 60))[0][0]


def test_a_request_waits_on_through_its_retries():
    [answer] = audit(beats(0) + launch(0, "a") + retried(5, 900), "log").answers
    assert answer.what == "1 node of gpu has been requested without an answer for 15 min."


@pytest.mark.parametrize(("law", "last"), [(ROUNDS, 0), (PACE, 60), (STUCK, 660)])
def test_a_law_passes_only_on_a_log_long_enough_to_break_it(law, last):
    def until(second):
        lines = beats(0) + launch(0, "a")
        if second:
            lines += beats(5) + move(5, "a", "REQUESTED", "ALLOCATED") + beats(10, second)
        return verdict(lines, law)

    assert (until(last), until(last + 10)) == ("inconclusive", "passed")
