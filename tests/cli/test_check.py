import json
import shlex
from xml.etree import ElementTree

import pytest

QUICK = ("check", "delay", "--cases", 40)
OVERSHOOTS = (*QUICK, "--target", "fault:overshoots")
LAWFUL = (*QUICK, "--target", "variant:one-at-a-time")


def statuses(path):
    return {result["law"]: result["status"] for result in json.loads(path.read_text())["results"]}


@pytest.mark.parametrize(
    ("arguments", "status"),
    [((*QUICK, "--strict"), 0), (OVERSHOOTS, 1), (LAWFUL, 0), ((*LAWFUL, "--strict"), 1)],
)
def test_exit_status(schedref, arguments, status):
    assert schedref(*arguments).exit_code == status


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("dealy", "no component 'dealy'"),
        ("--target rya", "no target 'rya'"),
        ("--target src/mine.py:Adapter", "not a file: run --target mine:Adapter"),
        ("--target fault:x", "no fault 'x'"),
        ("--target model -- true", "either --target or a program"),
        ("--python python3", "--python goes with a real system"),
        ("--", "name a program after --"),
        ("--budget nan", "not a number of seconds"),
        ("--workers 0", "--workers"),
        ("--law 'x*'", "no law matches 'x*'"),
        ("--known-failing absent", "absent: cannot read it"),
        ("--json file --junit ./file", "each need their own path"),
        ("--out file/out", "file/out: cannot write it"),
        ("--json file/r.json", "file/r.json: cannot write it"),
        ("--junit file/r.xml", "file/r.xml: cannot write it"),
        ("--write-known-failing file", "file: line 1: expected one law"),
    ],
)
def test_a_wrong_call_fails_before_the_search(schedref, tmp_path, monkeypatch, options, message):
    monkeypatch.delattr("schedref.conformance.checking.one_component.Check.search")
    (tmp_path / "file").write_text("my notes")
    done = schedref("check", "delay", *shlex.split(options))
    assert done.exit_code == 2
    assert message in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my notes"]


def test_the_report_and_the_printed_replay_command(schedref, tmp_path):
    done = schedref(*OVERSHOOTS, "--json", "r.json", "--out", "my out")
    report = json.loads((tmp_path / "r.json").read_text())
    result = next(result for result in report["results"] if result["status"] == "failed")
    assert report["format"] == 1
    assert result.pop("exercised") > 0
    assert result.pop("traces")[0] == "my out/delay.follows-the-wish.1.json"
    assert result.pop("cases") > 0
    assert result == {"law": "delay.follows-the-wish", "level": "must", "status": "failed"}
    command = next(line for line in done.stdout.splitlines() if "Replay:" in line)
    assert schedref(*shlex.split(command)[2:]).exit_code == 1


def test_stories_that_fail_the_run_are_not_buried_under_others(schedref):
    story = "breaks delay.matches-reference"
    output = schedref(*OVERSHOOTS).stdout
    command = next(line for line in output.splitlines() if "show" in line and "matches-" in line)
    assert story not in output
    assert story in schedref(*shlex.split(command)[1:]).stdout
    assert story in schedref(*OVERSHOOTS, "--verbose").stdout
    assert story in schedref(*LAWFUL).stdout


def test_the_index_of_pages_follows_the_latest_run(schedref, tmp_path):
    index = tmp_path / "schedref-out" / "index.html"
    schedref(*QUICK)
    assert not index.parent.exists()
    schedref(*OVERSHOOTS)
    assert "delay.follows-the-wish.1.html" in index.read_text()
    schedref(*QUICK)
    assert "delay.follows-the-wish.1.html" not in index.read_text()


def test_a_target_that_cannot_be_judged_replaces_an_older_report(schedref, tmp_path):
    outputs = ("--json", "r.json", "--junit", "r.xml")
    schedref(*QUICK, *outputs)
    assert schedref(*QUICK, *outputs, "--", "false").exit_code == 3
    assert set(statuses(tmp_path / "r.json").values()) == {"inconclusive"}
    assert ElementTree.parse(tmp_path / "r.xml").getroot().get("errors") == "1"


def test_laws_are_chosen_by_pattern(schedref, tmp_path):
    done = schedref(*OVERSHOOTS, "--law", "Never-*", "--law", "delay.*-one", "--json", "r.json")
    assert done.exit_code == 0
    assert list(statuses(tmp_path / "r.json")) == [
        "delay.never-early",
        "delay.stops-at-one",
        "delay.responds",
    ]


def test_a_known_failing_list_excuses_until_it_is_stale(schedref, tmp_path):
    known = tmp_path / "known.txt"
    assert schedref(*OVERSHOOTS, "--write-known-failing", known).exit_code == 0
    assert known.read_text().splitlines()[1:] == [
        "delay.follows-the-wish",
        "delay.matches-reference",
    ]
    assert schedref(*OVERSHOOTS, "--strict", "--known-failing", known).exit_code == 0
    assert schedref(*QUICK, "--known-failing", known, "--law", "responds").exit_code == 0
    fixed = schedref(*QUICK, "--known-failing", known)
    assert fixed.exit_code == 1
    assert "take it off the list" in fixed.stdout
    another = schedref(
        *QUICK, "--target", "fault:crashes", "--known-failing", known, "--law", "re*"
    )
    assert another.exit_code == 1


def test_rewriting_the_list_keeps_comments_and_undecided_laws(schedref, tmp_path):
    known = tmp_path / "known.txt"
    lines = ["# ours", "", " Delay.Stops-At-One  # why", "delay.never-early"]
    known.write_text("\r\n".join(lines), "utf-8-sig")
    schedref(*OVERSHOOTS, "--law", "never-*", "--law", "follows-*", "--write-known-failing", known)
    assert known.read_text().splitlines() == [*lines[:3], "delay.follows-the-wish"]


def test_a_misspelt_entry_is_an_error(schedref, tmp_path):
    (tmp_path / "known.txt").write_text("\ndelay.never-erly\n")
    done = schedref(*QUICK, "--known-failing", "known.txt")
    assert done.exit_code == 2
    assert "known.txt: line 2: no law 'delay.never-erly'" in done.stderr


def test_junit_fails_what_the_exit_status_fails_and_keeps_text_as_text(schedref, tmp_path):
    (tmp_path / "known.txt").write_text("delay.responds")
    schedref(*OVERSHOOTS, "--junit", "r.xml", "--known-failing", "known.txt", "--out", "<&\x1b>")
    root = ElementTree.parse(tmp_path / "r.xml").getroot()
    notes = {case.get("name"): note for case in root.iter("testcase") for note in case}
    assert {name: note.tag for name, note in notes.items()} == {
        "delay.follows-the-wish": "failure",
        "delay.responds": "failure",
        "delay.matches-reference": "skipped",
    }
    assert (root.get("tests"), root.get("failures"), root.get("skipped")) == ("7", "2", "1")
    assert r"<&\x1b>/delay.follows-the-wish.1.json" in notes["delay.follows-the-wish"].text


@pytest.mark.parametrize(("listing", "name"), [("laws", "delay.responds"), ("faults", "crashes")])
def test_listings(schedref, tmp_path, listing, name):
    assert name in schedref(listing, "delay", "--json", "r.json").stdout
    entries = json.loads((tmp_path / "r.json").read_text())[listing]
    assert name in [entry[listing[:-1]] for entry in entries]
