"""Known and new defects on the command line. A planted bug stands in for a real system."""

import json
import sys

import pytest
from attrs import evolve

from schedref.conformance import catalogue
from schedref.conformance.checking import counterexamples, plan

SLOW_LOOP = catalogue.defect("delay/slow-loop")


@pytest.fixture
def check(schedref, monkeypatch):
    """Checks a target for which the catalogue lists the slow loop."""

    def run(target, *options, **changes):
        entry = evolve(SLOW_LOOP, target=target, **changes)
        monkeypatch.setattr(catalogue, "defects", lambda: (entry,))
        return schedref("check", "delay", "--target", target, "--cases", 100, *options)

    return run


def test_a_known_defect_leads_the_terminal_the_page_and_the_json(check, tmp_path):
    done = check("fault:counts-passes", "--json", "report.json")
    page = (tmp_path / "schedref-out" / "index.html").read_text()
    assert done.exit_code == 1
    assert done.stdout.startswith(f"Known bug (degraded): {SLOW_LOOP.title}\n")
    assert "Defects: 0 new, 1 known" in done.stdout
    for text in (done.stdout, page):
        assert "delay/slow-loop, in _apply_delay_logic" in text
        assert "fixed in 2.55" in text
    first = json.loads((tmp_path / "report.json").read_text())["defects"][0]
    assert (first["defect"], first["laws"]) == (SLOW_LOOP.id, ["delay.granted-on-time"])


def test_the_same_law_is_not_enough_if_the_entrys_own_trace_passes(check):
    done = check("fault:ignores-last-replica-delay", "--verbose", signs=(".",))
    assert "breaks delay.granted-on-time" in done.stdout
    assert done.stdout.startswith("New defect")
    assert " 0 known" in done.stdout


def test_a_breach_without_the_entrys_signs_is_new(check):
    assert "Defects: 1 new, 0 known" in check("fault:counts-passes", signs=("absent",)).stdout


def test_verbose_tells_every_trace(check, tmp_path):
    assert check("fault:counts-passes").stdout.count("Replay:") == 1
    told = check("fault:counts-passes", "--verbose").stdout.count("Replay:")
    assert told == len(list(tmp_path.glob("schedref-out/*.json"))) > 1


def test_a_list_of_defects_excuses_only_those_until_they_are_gone(check, tmp_path):
    listed = tmp_path / "known.txt"
    listed.write_text("# ours\ndelay.granted-on-time\n")
    assert check("fault:counts-passes", "--write-known-failing", listed).exit_code == 0
    assert listed.read_text().split("\n") == ["# ours", "delay.matches-reference", SLOW_LOOP.id, ""]

    listed.write_text("\ufeffDelay/Slow-Loop  # since 2.54\r\n")
    assert check("fault:counts-passes", "--known-failing", listed).exit_code == 0
    assert check("fault:counts-passes", "--known-failing", listed, signs=("absent",)).exit_code == 1
    fixed = check("model", "--known-failing", listed, "--junit", "laws.xml")
    assert fixed.exit_code == 1
    for text in (fixed.stdout.splitlines()[-1], (tmp_path / "laws.xml").read_text()):
        assert "delay/slow-loop is listed as known to fail" in text
    assert check("model", "--write-known-failing", listed).exit_code == 0
    assert listed.read_text() == ""


def test_a_list_with_an_unknown_defect_is_refused(schedref, tmp_path):
    (tmp_path / "known.txt").write_text("\ndelay/slow\n")
    done = schedref("check", "delay", "--known-failing", "known.txt")
    assert done.exit_code == 2
    assert "known.txt: line 2: no defect 'delay/slow'" in done.stderr


def test_findings_lists_all_or_tells_one(schedref):
    assert all(defect.id in schedref("findings").stdout for defect in catalogue.defects()[::9])
    one = schedref("findings", "Delay/slow-loop").stdout
    assert "Function: _apply_delay_logic" in one
    assert one.endswith("1 known defect (bug: 1)\n")
    assert schedref("findings", "no-such-word").exit_code == 2


def test_findings_judges_nothing_where_the_system_is_not_installed(schedref):
    done = schedref("findings", "delay", "--python", sys.executable)
    assert (done.exit_code, done.stdout.split(":")[0]) == (3, "not judged")


@pytest.mark.ray
def test_findings_tells_what_an_environment_has(schedref, ray_python, tmp_path):
    names = ("delay", "probe/shared-id-freezes")
    assert schedref("findings", *names, "--python", ray_python, "--json", "has.json").exit_code == 0
    found = json.loads((tmp_path / "has.json").read_text())["defects"]
    assert [each["status"] for each in found] == ["present", "absent"]


@pytest.mark.parametrize(("long_cases", "is_shrunk"), [(1000, False), (100, True)])
def test_a_known_defect_is_shrunk_only_in_a_long_campaign(
    check, monkeypatch, long_cases, is_shrunk
):
    shrunk = []
    monkeypatch.setattr(plan, "LONG_CASES", long_cases)
    monkeypatch.setattr(counterexamples, "shrink", lambda *a, **k: shrunk.append(a[2]) or a[2])
    assert "Defects: 0 new, 1 known" in check("fault:counts-passes").stdout
    assert any(trace.defect for trace in shrunk) == is_shrunk
