"""The audit on logs that Ray wrote, as they are and as people paste them."""

import gzip
import json
import re
import runpy
from pathlib import Path

import pytest

from schedref.audit import source
from schedref.audit.outcome import audit
from schedref.conformance import catalogue, registry
from schedref.conformance.errors import InputError
from schedref.conformance.formats.trace import read_trace
from schedref.invariants.law import Breach, Event

HERE = Path(__file__).parent
RELEASES = ("2.46", "2.61")
BROKEN = {
    "healthy": set(),
    "conservative": set(),
    "failing-cloud": set(),
    "no-quota": set(),
    "cold-start": set(),
    "lowered-maximum": {"legal-transitions", "rounds-complete"},
    "removed-group": {"rounds-complete"},
    "stall": {"rounds-keep-pace"},
}
PREFIX = re.compile(r"^(\S+ \S+)\t(\w+) \S+ -- ", re.MULTILINE)


def path(story, release="2.61"):
    return HERE / "logs" / f"{story}-{release}.log"


def expected(story, release):
    is_throttled = story == "cold-start" and release < "2.49"
    return {"cold-start-not-throttled"} if is_throttled else BROKEN[story]


def broken(lines):
    results = audit(lines, "log").report.results
    return {one.law.name.partition(".")[2] for one in results if one.status == "failed"}


def report(schedref, log, *options, **keywords):
    done = schedref("audit", log, "--json", "report.json", *options, **keywords)
    assert done.exit_code in (0, 1), done.output
    return json.loads(Path("report.json").read_text())


def gist(plain):
    """All of a report but line numbers."""
    facts = plain["components"]["reconciler"]
    findings = [
        (one["law"], one["status"], found["count"], found["cause"], found["occurrences"][0]["what"])
        for one in plain["results"]
        for found in one["findings"]
    ]
    remarks = [(one["topic"], one["count"]) for one in facts["remarks"]]
    return findings, remarks, facts["transitions"], facts["time_in_status"]


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("story", BROKEN)
def test_verdicts_on_rays_own_logs(schedref, story, release):
    log = path(story, release)
    assert broken(log.read_text().splitlines()) == expected(story, release)
    assert schedref("audit", log).exit_code == bool(expected(story, release))


@pytest.mark.ray
def test_verdicts_on_fresh_logs(ray_python):
    release, logs = runpy.run_path(str(HERE / "record_logs.py"))["record"](ray_python)
    found = {story: broken(log.splitlines()) for story, log in logs.items()}
    wanted = {story: expected(story, release) for story in BROKEN}
    if release == "2.48":
        # It launches one node a round, so this short log does not show the concurrency limit.
        del found["cold-start"], wanted["cold-start"]
    assert found == wanted


@pytest.mark.ray
def test_a_known_defect_is_named_in_rays_log_exactly_if_that_release_has_it(ray_python):
    names = (
        *("capped-launch-dropped", "head-restart-loops", "failed-deletion-cannot-end"),
        *("terminated-twice", "node-joins-after-timeout", "maximum-lowered-over-a-queue"),
    )
    symptoms = {name: catalogue.defect(f"reconciler/{name}").symptoms[0] for name in names}
    cases = {name: read_trace(symptom.path).case for name, symptom in symptoms.items()}
    stories = {name: (case.config, *case.commands) for name, case in cases.items()}
    release, logs = runpy.run_path(str(HERE / "record_logs.py"))["record"](ray_python, stories)
    named = {
        name: any(
            one.defect and one.defect.id.endswith(name)
            for one in audit(log.splitlines(), "log").answers
        )
        for name, log in logs.items()
    }
    assert named == {name: symptom.shows_on(release) for name, symptom in symptoms.items()}


def test_a_finding_gives_lines_times_and_the_cause(schedref):
    lines = path("lowered-maximum").read_text().splitlines()
    numbers = [n for n, line in enumerate(lines, 1) if "REQUESTED->RAY_STOP_REQUESTED" in line]
    result = report(schedref, path("lowered-maximum"))["results"][0]
    (finding,) = result["findings"]
    assert (result["law"], result["level"]) == ("reconciler.legal-transitions", "must")
    assert [one["line"] for one in finding["occurrences"]] == numbers
    assert finding["occurrences"][0]["time"] == lines[numbers[0] - 1][:19]
    assert "maximum was lowered" in finding["cause"]
    assert f"line {numbers[0]}, " in schedref("audit", path("lowered-maximum")).output


def test_time_in_each_status(schedref):
    facts = report(schedref, path("cold-start", "2.46"))["components"]["reconciler"]
    queued, running = (facts["time_in_status"][name] for name in ("QUEUED", "RAY_RUNNING"))
    assert (queued["stays"], queued["total_s"], queued["longest_s"]) == (4, 15, 5)
    assert (running["stays"], running["at_end"], running["at_end_longest_s"]) == (0, 4, 15)


@pytest.mark.parametrize(
    ("story", "topics"),
    [
        ("healthy", ["restart", "idle-silence"]),
        ("no-quota", ["requeued"]),
        ("failing-cloud", ["launch-failed"]),
    ],
)
def test_remarks(schedref, story, topics):
    remarks = report(schedref, path(story))["components"]["reconciler"]["remarks"]
    assert [(one["topic"], one["count"]) for one in remarks] == [(one, 1) for one in topics]


@pytest.mark.parametrize("story", ["cold-start", "lowered-maximum", "removed-group", "stall"])
def test_a_trace_is_shown_and_breaks_its_law_again(schedref, story):
    component = registry.component("reconciler")
    results = report(schedref, path(story, "2.46"))["results"]
    files = [file for one in results for file in one["traces"]]
    assert files
    for file in files:
        trace = read_trace(Path(file))
        assert "Likely cause" in schedref("show", file).output
        ledger = component.ledger.open(trace.config, trace.features)
        for step in trace.steps:
            event = Event(ledger, step.command, step.reply, ledger.record(step.command, step.reply))
            ledger = event.after
        assert isinstance(component.law(trace.verdict.law).judge(event), Breach)
        assert schedref("replay", file).exit_code == 0


@pytest.mark.ray
def test_an_illegal_transition_from_a_log_replays_on_ray(schedref, ray_python):
    (file,) = report(schedref, path("lowered-maximum"))["results"][0]["traces"]
    done = schedref("replay", file, "--target", "ray", "--python", ray_python)
    assert "it was sent to RAY_STOP_REQUESTED" in done.output


def records(log):
    return re.split(r"(?m)^(?=\d{4}-)", log)[1:]


def short_prefix(log):
    return PREFIX.sub(r"\1 - \2 - ", log)


def each_line(change):
    return lambda log: "".join(change(line) + "\n" for line in log.splitlines())


PASTED = {
    "two prefixes": lambda log: "".join(short_prefix(one) + one for one in records(log)),
    "two prefixes, in blocks": lambda log: "".join(
        short_prefix(block) + block
        for block in ("".join(records(log)[at : at + 3]) for at in range(0, 200, 3))
    ),
    "the short prefix alone": short_prefix,
    "spaces for tabs": lambda log: log.expandtabs(),
    "no-break spaces": lambda log: log.replace("\t", "\xa0 ").replace(" ", "\xa0"),
    "colours": lambda log: re.sub(r"(\t\w+ | -- )", "\x1b[1;32m\\1\x1b[0m", log),
    "colours without the escape": each_line(lambda line: f"[36m{line}[0m"),
    "windows": lambda log: "\ufeff" + log.replace("\n", "\r\n"),
    "old line ends": lambda log: log.replace("\n", "\r"),
    "blank lines": lambda log: log.replace("\n", "\n\n"),
    "markdown": lambda log: f"Our autoscaler's log:\n```text\n...\n{log}...\n```\nAny idea?",
    "quoted": each_line("> {}".format),
    "indented": each_line("    {}".format),
    "kubectl prefixes": each_line("[pod/head/autoscaler] 2031-01-01T00:00:00.123456789Z {}".format),
    "container json": each_line(lambda line: json.dumps({"log": line + "\n", "stream": "stdout"})),
    "html escapes": lambda log: log.replace("->", "-&gt;"),
}


@pytest.mark.parametrize("form", PASTED)
def test_a_pasted_log_gives_the_same_report(schedref, form):
    for log in (
        path("lowered-maximum"),
        path("healthy"),
        path("stall"),
        path("cold-start", "2.46"),
    ):
        Path("pasted.log").write_bytes(PASTED[form](log.read_text()).encode())
        assert gist(report(schedref, "pasted.log")) == gist(report(schedref, log))


def test_gzip_and_standard_input(schedref):
    content = path("stall").read_bytes()
    Path("monitor.log.1").write_bytes(gzip.compress(content))
    clean = gist(report(schedref, path("stall")))
    assert gist(report(schedref, "monitor.log.1")) == clean
    assert gist(report(schedref, "-", input=content)) == clean
    assert gist(report(schedref, "-", input=gzip.compress(content))) == clean


def alarms(lines):
    return (
        broken(lines) if any(" instance " in line and "(id=" in line for line in lines) else set()
    )


@pytest.mark.parametrize("story", ["healthy", "conservative", "failing-cloud", "no-quota"])
def test_no_excerpt_of_a_lawful_log_raises_an_alarm(story):
    parts = records(path(story, "2.46").read_text())
    for start in range(0, len(parts), 1 + len(parts) // 15):
        for end in range(start, len(parts) + 1, 1 + len(parts) // 15):
            assert not alarms("".join(parts[start:end]).splitlines()), (start, end)
            with_a_cut = "".join([*parts[:start], "[...]\n", *parts[end:]])
            assert not alarms(with_a_cut.splitlines()), (start, end)


def test_a_log_that_ends_inside_the_first_launch_is_not_a_throttled_start():
    lines = path("cold-start").read_text().splitlines()
    assert not any(alarms(lines[:end]) for end in range(len(lines)))


@pytest.mark.parametrize("word", ["instance ", "QUEUED", "REQUESTED", "ALLOCATED", "RAY_RUNNING"])
def test_no_alarm_from_a_lawful_log_that_went_through_grep(word):
    for story in ("healthy", "conservative", "no-quota"):
        lines = [line for line in path(story).read_text().splitlines() if word in line]
        assert lines and not broken(lines)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no transition line in 0 lines"),
        (b"Dear diary\n", "nor any other line of Ray's"),
        (path("stall").read_text().encode("utf-16"), "UTF-16"),
        (gzip.compress(path("stall").read_bytes())[:-20], "cut short"),
        (b"\x1f\x8b not gzip", "damaged"),
        ("".join(records(path("healthy").read_text())[::-1]).encode(), "newest line comes first"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_log_that_cannot_be_judged_says_why(schedref, content, cause):
    Path("bad.log").write_bytes(content)
    done = schedref("audit", "bad.log", "--json", "report.json")
    assert done.exit_code == 2
    assert "bad.log: " in done.output and cause in done.output
    assert [one.name for one in Path().iterdir()] == ["bad.log"]


@pytest.mark.parametrize("arguments", [["absent.log"], ["."], ["-", "--timeout", "QUEUED=5"]])
def test_a_wrong_call(schedref, arguments):
    assert schedref("audit", *arguments).exit_code == 2


def test_limits_of_size(tmp_path, monkeypatch):
    log = tmp_path / "long.log"
    log.write_text("first " + "x" * 300_000 + "\nsecond\n")
    assert [line[:6] for line in source.read_lines(str(log))] == ["first ", "second"]
    monkeypatch.setattr(source, "LINE_BYTES_MAX", 100_000)
    with pytest.raises(InputError, match="line 1: longer than the limit"):
        list(source.read_lines(str(log)))
    log.write_bytes(gzip.compress(b"\n" * 300_000))
    monkeypatch.setattr(source, "LOG_BYTES_MAX", 100_000)
    with pytest.raises(InputError, match="larger than the limit"):
        list(source.read_lines(str(log)))


def test_a_logs_text_stays_text(schedref):
    log = path("lowered-maximum").read_text().replace("workers", "<img src=x>\x1b]0;title\x07")
    Path("odd.log").write_text(log)
    done = schedref("audit", "odd.log", "--html", "page.html")
    page = Path("page.html").read_text()
    assert "<img src=x>" in done.output and "\x1b" not in done.output
    assert "<img" not in page and "&lt;img" in page
    assert page.count("<svg") == 2 and "REQUESTED, line " in page


TRACEBACK = """\
ERROR autoscaler.py:215 -- Invalid status transition from TERMINATION_FAILED to TERMINATED
Traceback (most recent call last):
  File "/opt/ray/autoscaler/v2/autoscaler.py", line 9, in update_autoscaling_state
    return Reconciler.reconcile(
  File "/opt/ray/lib/site-packages/ray/autoscaler/v2/manager.py", line 7, in _update_instance
    assert InstanceUtil.set_status(instance, status), (
AssertionError: Invalid status transition from TERMINATION_FAILED to TERMINATED
WARNING monitor.py:178 -- No autoscaling state to report.
""".splitlines()
STATUS = """\
======== Autoscaler status: 2025-02-03 09:00:{second}.000000 ========
Pending:
 {pending}
Demands:
 {demand}
"""
WAITING = "{'CPU': 2.0}: 50+ pending tasks/actors"
UNFIT = "The autoscaler could not find a node type to satisfy the request: [{'CPU': 2.0}]\n"


def answers(schedref, log, *options, status=None):
    """Each answer, with the text that the audit begins with."""
    done = schedref("audit", "-", "--json", "report.json", *options, input=log)
    assert done.exit_code == status, done.output
    told = json.loads(Path("report.json").read_text())["components"]["reconciler"]["answers"]
    assert " ".join(done.output.split()).startswith(told[0]["what"])
    return told


@pytest.mark.parametrize(
    ("story", "defect", "frame"),
    [
        ("cold-start", "one-node-cold-start", ""),
        ("lowered-maximum", "maximum-lowered-during-launch", "_update_instance"),
        ("removed-group", "removed-group-aborts-rounds", "_enforce_max_workers_per_type"),
    ],
)
def test_the_answer_names_the_defect_and_the_frame(schedref, story, defect, frame):
    [answer] = answers(schedref, path(story, "2.46").read_text(), status=1)
    assert answer["defect"]["id"] == f"reconciler/{defect}"
    assert answer["defect"]["sure"]
    assert (answer["frame"] or "").partition(" ")[0] == frame


def test_a_stall_has_two_causes_where_the_release_is_slow_to_schedule(schedref):
    [answer] = answers(schedref, path("stall", "2.46").read_text(), status=1)
    defects = [cause["defect"] for cause in answer["causes"]]
    assert (answer["defect"], defects) == (None, [None, "reconciler/waiting-demand-is-repacked"])


def test_the_release_narrows_the_cause(schedref):
    stall, cold = path("stall").read_text(), path("cold-start", "2.46").read_text()
    assert answers(schedref, stall, "--ray-version", "2.55.0", status=1)[0]["defect"] is None
    assert not answers(schedref, cold, "--ray-version", "2.49", status=1)[0]["defect"]["sure"]
    stated = "2025-06-15 15:06:45,000\tINFO monitor.py:1 -- Ray version: 2.47.1\n" + cold
    assert answers(schedref, stated, "--ray-version", "2.49", status=1)[0]["defect"]["sure"]
    assert "names another release" in Path("report.json").read_text()


@pytest.mark.parametrize(
    "lines",
    [TRACEBACK, TRACEBACK * 3, TRACEBACK[1:], TRACEBACK[-2:-1] + TRACEBACK, TRACEBACK[-2:-1]],
    ids=range(5),
)
def test_a_traceback_alone_is_an_answer(schedref, lines):
    [answer] = answers(schedref, "\n".join(lines), status=1)
    assert "TERMINATION_FAILED->TERMINATED is an illegal transition" in answer["why"]
    assert answer["defect"]["mended_in"] == "2.55"
    frame = "_update_instance (ray/autoscaler/v2/manager.py:7)"
    assert answer["frame"] == (frame if len(lines) > 1 else None)


def test_a_frame_outside_ray_comes_with_the_one_that_called_it(schedref):
    frame = '  File "/opt/ray/lib/site-packages/requests/api.py", line 5, in get'
    [answer] = answers(schedref, "\n".join([*TRACEBACK[1:5], frame, "SSLError: no"]), status=1)
    assert answer["frame"].startswith("get (api.py:5), under _update_instance (ray/")
    assert answer["defect"] is None


def status(second, demand=WAITING, pending="(no pending nodes)"):
    return STATUS.format(second=second, demand=demand, pending=pending)


@pytest.mark.parametrize(
    ("log", "words", "second"),
    [
        (status(10, "") + status(20) + UNFIT + status(30), "{CPU: 2} fits no node type", 20),
        (status(10, pending="small, 3 launching"), "still starting: 3 of small", 10),
        (status(10), "No node is starting", 10),
        (status(10) + UNFIT + status(20, "(no resource demands)", "a, 1 launching"), "No work", 0),
    ],
    ids=range(4),
)
def test_version_one_and_ray_status(schedref, log, words, second):
    answer, kind = answers(schedref, log, status=3)
    assert "autoscaler v1, or the output of `ray status`" in kind["what"]
    assert words in answer["what"] + answer["why"]
    assert answer["time"] == (f"2025-02-03 09:00:{second}" if second else None)


def test_a_status_pasted_below_a_log_is_no_stall(schedref):
    log = path("no-quota").read_text() + status(10).replace("2025", "2026")
    assert [one["law"] for one in answers(schedref, log, status=0)] == [None, None]
