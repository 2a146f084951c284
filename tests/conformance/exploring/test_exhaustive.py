"""`explore` and `prove` from the command line, and their traces on other targets."""

import json
from pathlib import Path

import pytest

from schedref.conformance import registry
from schedref.conformance.exploring.scope_sizes import range_of, resize, sizes_of
from schedref.conformance.exploring.state_graph import Diagram, to_dot, to_mermaid
from schedref.conformance.formats.trace import read_trace

SPECS = Path(__file__).parents[3] / "specs"
TINY = ("explore", "delay", "--size", "replicas=1", "--size", "seconds=1")
# Each fault, with a search that is long enough for it and the length of its shortest trace.
HISTORICAL = {
    "leftover-to-all": (100, 2),
    "one-node-cold-start": (100, 2),
    "stranded-lane": (1500, 5),
    "undrained-probes": (100, 2),
}


def report(schedref, *arguments, status):
    done = schedref(*arguments, "--json", "report.json")
    assert done.exit_code == status, done.output
    return json.loads(Path("report.json").read_text())


def traces(written):
    paths = [Path(path) for result in written["results"] for path in result["traces"]]
    return sorted(paths, key=lambda path: len(read_trace(path).steps))


def historical(schedref, fault):
    arguments = ("explore", "--fault", fault, "--states", HISTORICAL[fault][0], "--strict")
    return traces(report(schedref, *arguments, status=1))[0]


@pytest.mark.parametrize("fault", HISTORICAL)
def test_a_historical_fault_gives_its_shortest_trace(schedref, fault):
    path = historical(schedref, fault)
    assert len(read_trace(path).steps) == HISTORICAL[fault][1]
    assert schedref("replay", path, "--target", f"fault:{fault}").exit_code == 1
    assert schedref("replay", path, "--target", "model").exit_code == 0
    assert path.with_suffix(".html").exists()


def test_sizes_change_the_scope(schedref):
    facts = report(schedref, *TINY, status=0)["components"]["delay"]
    assert facts["sizes"] == {"replicas": 1, "seconds": 1, "gap_seconds": 27}
    assert (facts["states"], facts["edges"], facts["depth"], facts["finished"]) == (
        36,
        288,
        1,
        True,
    )


@pytest.mark.parametrize("size", ["nodes=2", "replicas", "replicas=-1", "replicas=1e9", "=", "²"])
def test_a_wrong_size_names_the_right_ones(schedref, size):
    done = schedref("explore", "delay", "--size", size)
    assert done.exit_code == 2
    assert "replicas, seconds" in done.output or "from 1 to 26" in done.output


@pytest.mark.parametrize("name", registry.component_names())
def test_every_size_works_at_both_ends_of_its_range(schedref, name):
    scope = resize([registry.component(name)], ())[name]
    assert sizes_of(scope)
    for size in sizes_of(scope):
        for value in (range_of(scope, size).low, range_of(scope, size).high):
            done = schedref("explore", name, "--size", f"{size}={value}", "--states", 20)
            assert done.exit_code in (0, 3), done.output


@pytest.mark.parametrize("limit", [("--budget", 0), ("--states", 200)])
def test_out_of_budget_is_inconclusive(schedref, limit):
    written = report(schedref, "explore", "delay", *limit, status=3)
    assert {result["status"] for result in written["results"]} == {"inconclusive"}
    assert not written["components"]["delay"]["finished"]


@pytest.mark.parametrize("command", ["explore", "prove"])
def test_a_fault_that_only_crashes_is_sent_to_check(schedref, command):
    done = schedref(command, "delay", "--fault", "crashes")
    assert (done.exit_code, "schedref check delay" in done.output) == (2, True)


def test_a_small_graph_is_drawn_whole(schedref):
    written = report(schedref, *TINY, "--dot", "g.dot", "--mermaid", "g.mmd", status=0)
    dot, mermaid = Path("g.dot").read_text(), Path("g.mmd").read_text()
    states = [line for line in dot.splitlines() if "label=" in line and " -> " not in line]
    assert len(states) == written["components"]["delay"]["states"]
    assert dot.count(" -> ") == mermaid.count("-->") >= len(states)
    assert "red" not in dot


def test_a_large_graph_is_refused_unless_it_is_cut_short(schedref):
    arguments = ("explore", "--fault", "leftover-to-all", "--dot", "g.dot", "--states", 1)
    refused = schedref(*arguments)
    assert (refused.exit_code, "too many to draw" in refused.output) == (2, True)
    assert not Path("g.dot").exists()
    schedref(*arguments, "--graph-depth", 1)
    assert "s0 -> s1" in Path("g.dot").read_text()
    assert "s1 -> " not in Path("g.dot").read_text()
    schedref(*arguments, "--graph-depth", 3)
    assert "color=red" in Path("g.dot").read_text()


def test_names_in_a_graph_stay_text():
    drawn = Diagram({0: ['"]; <b>#\\\n']})
    assert '  s0 [label="\\"]; <b>#\\\\\\\\n\\l"];' in to_dot(drawn)
    assert '  s0("#34;#93;#59; #60;b#62;#35;#92;#92;n")' in to_mermaid(drawn)


def test_a_refuted_proof_gives_a_trace_that_breaks_the_fault_alone(schedref):
    (path,) = traces(report(schedref, "prove", "--fault", "counts-passes", status=1))
    assert schedref("replay", path, "--target", "fault:counts-passes").exit_code == 1
    assert schedref("replay", path).exit_code == 0


def replayed(schedref, path, target, python):
    """The exit status, having checked that the real system ran the steps and was judged."""
    done = schedref("replay", path, "--target", target, "--python", python)
    assert done.exit_code in (0, 1), done.output
    assert target.capitalize() in done.output
    assert (f"breaks {read_trace(path).verdict.law}" in done.output) == bool(done.exit_code)
    return done.exit_code


@pytest.mark.ray
@pytest.mark.parametrize(
    ("command", "fault", "scenario"),
    [
        ("explore", "leftover-to-all", "coordinator/scenarios/leftover-to-all.json"),
        ("prove", "leftover-to-all", "coordinator/scenarios/leftover-to-all.json"),
        ("explore", "counts-passes", "delay/scenarios/slow-loop.json"),
        ("prove", "counts-passes", "delay/scenarios/slow-loop.json"),
        ("explore", "undrained-probes", "probe/scenarios/undrained-probes.json"),
        ("explore", "one-node-cold-start", "reconciler/scenarios/one-node-cold-start.json"),
        ("explore", "keeps-first-limit", "capacity/scenarios/raised-limit-ignored.json"),
    ],
)
def test_a_trace_breaks_ray_just_where_its_scenario_does(
    schedref, ray_python, command, fault, scenario
):
    on_ray = ("--target", "ray", "--python", ray_python)
    known = schedref("replay", SPECS / scenario, *on_ray)
    limit = ("--states", 600) if command == "explore" else ()
    path = traces(report(schedref, command, "--fault", fault, *limit, status=1))[0]
    if known.exit_code == 3:
        # This release does not have the component.
        assert schedref("replay", path, *on_ray).exit_code == 3
    else:
        assert replayed(schedref, path, "ray", ray_python) == known.exit_code


def test_every_edge_is_put_to_a_target(schedref):
    edges = report(schedref, *TINY, status=0)["components"]["delay"]["edges"]
    written = report(schedref, *TINY, "--target", "engine", "--strict", status=0)
    facts = written["components"]["delay"]
    assert (facts["edges"], facts["finished"]) == (edges, True)
    others = [result["law"] for result in written["results"] if result["status"] != "passed"]
    assert "delay.stops-at-one" in others, "it takes two replicas"
    assert len(written["results"]) - len(others) >= 5


def test_a_target_that_is_wrong_on_one_edge_fails(schedref, adapters):
    adapters(
        "class Mine(Adapter):\n"
        "    def reset(self, config):\n"
        "        super().reset(config)\n"
        "        self.count, *self.delays = config.values()\n"
        "    def step(self, command):\n"
        "        if [self.count, *self.delays, *command.values()] == [0, 1000, 0, 1000, 1, 2000]:\n"
        "            return {'replicas': 9}\n"
        "        self.count = super().step(command)['replicas']\n"
        "        return {'replicas': self.count}\n"
    )
    assert "delay.follows-the-wish.1" in str(
        report(schedref, *TINY, "--target", "mine:Mine", status=1)
    )


def test_edges_that_were_not_tried_are_no_pass(schedref):
    written = report(schedref, *TINY, "--target", "engine", "--states", 13, status=3)
    assert not written["components"]["delay"]["finished"]


@pytest.mark.parametrize("fault", [(), ("--fault", "counts-passes")])
def test_workers_find_what_one_process_finds(schedref, fault):
    alone = report(schedref, *TINY, *fault, status=int(bool(fault)))
    assert report(schedref, *TINY, *fault, "--workers", 2, status=int(bool(fault))) == alone
