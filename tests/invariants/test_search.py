"""Search and liveness, on machines that are drawn as a list of edges."""

import itertools
import random

import pytest
from attrs import field, frozen

from schedref.invariants.law import HELD, Breach, Law, Level
from schedref.invariants.scope import Progress, Scope
from schedref.invariants.search.breadth_first import FALSE_CYCLE, Search
from schedref.model.machine import Machine


@frozen
class Place:
    name: object

    def record(self, command, reply):
        return Place(reply)


class Drawn(Machine, Scope):
    """An edge is "from command to". A capital command is fair, and "!" marks a disturbance."""

    def __init__(self, *edges, waiting="", and_stays=False):
        self.edges = [edge.split() for edge in edges]
        self.progress = (
            Progress("served", lambda place: ["r"] * (place.name in waiting), and_stays),
        )

    def start(self, config):
        return config

    def step(self, state, command):
        return next(iter(self.outcomes(state, command)))

    def outcomes(self, state, command):
        return [(to, to) for start, name, to in self.edges if (start, name) == (state, command)]

    def describe(self):
        return "The edges."

    def configs(self):
        return ["a"]

    def commands(self, state, ledger):
        return dict.fromkeys(name for start, name, _ in self.edges if start == state)

    def fair_action(self, command):
        return command if command.isupper() else None

    def is_calm(self, command):
        return "!" not in command


def search(drawn, *laws, budget=60, **limits):
    return Search(drawn, laws, drawn).run(Place, budget, **limits)


def lasso(drawn, **limits):
    found = search(drawn, **limits).lassos.get("served")
    if found is None:
        return None
    assert_is_real_and_fair(drawn, found)
    return [" ".join(command for command, _ in part) for part in (found.stem, found.cycle)]


def fair_commands(drawn, state):
    return {name for start, name, _ in drawn.edges if start == state and name.isupper()}


def assert_is_real_and_fair(drawn, found):
    states = [found.config]
    for command, reply in (*found.stem, *found.cycle):
        assert [states[-1], command, reply] in drawn.edges
        states.append(reply)
    around, taken = states[len(found.stem) :], {command for command, _ in found.cycle}
    assert around[0] == around[-1]
    assert all(map(drawn.is_calm, taken))
    assert set.intersection(*(fair_commands(drawn, state) for state in around)) <= taken
    (progress,) = drawn.progress
    assert (any if progress.and_stays else all)(progress.waiting(Place(s)) for s in around)


def never(*places):
    def judge(event):
        return Breach("elsewhere", event.reply, event.reply) if event.reply in places else HELD

    return Law("never", Level.MUST, "", "", judge)


def test_counts_states_edges_and_depth():
    found = search(Drawn("a x b", "a x c", "b y d", "c y d", "d z a"), never())
    assert (found.states, found.edges, found.depth, found.finished) == (4, 5, 2, True)
    assert found.exercised["never"] == 5


def test_each_kind_of_breach_gets_its_shortest_path():
    found = search(Drawn("a long b", "b on c", "c on z", "a short c", "z on y"), never("z", "y"))
    paths = {kind: path.steps for (_, kind), path in found.counterexamples.items()}
    assert paths == {
        "z": (("short", "c"), ("on", "z")),
        "y": (("short", "c"), ("on", "z"), ("on", "y")),
    }


def test_a_law_is_counted_on_every_edge():
    def is_not_at_c(event):
        return Breach("elsewhere", "at c") if event.after.name == "c" else HELD

    def is_not_y_to_b(event):
        is_at_b = event.after.name == "b"
        return Breach("x", "y") if is_at_b and event.command == "y" else HELD if is_at_b else None

    laws = [Law(each.__name__, Level.MUST, "", "", each) for each in (is_not_at_c, is_not_y_to_b)]
    found = search(Drawn("a x b", "a y b", "a z b", "b x c"), *laws)
    assert (found.exercised["is_not_at_c"], found.exercised["is_not_y_to_b"]) == (4, 3)
    paths = {law: path.steps for (law, _), path in found.counterexamples.items()}
    assert paths == {"is_not_at_c": (("x", "b"), ("x", "c")), "is_not_y_to_b": (("y", "b"),)}


def test_a_ledger_with_notes_on_its_last_step_is_judged_on_every_edge():
    @frozen
    class Noted:
        name: object
        command: object = field(default=None, eq=False)

        def record(self, command, reply):
            return Noted(reply, command)

    law = Law(
        "no y", Level.MUST, "", "", lambda e: Breach("", "") if e.after.command == "y" else HELD
    )
    drawn = Drawn("a x b", "a y b")
    assert list(Search(drawn, [law], drawn).run(Noted, 60).counterexamples) == [("no y", "")]


def test_a_breach_on_an_edge_to_a_known_state_is_found():
    assert search(Drawn("a x b", "b back a"), never("a")).counterexamples


@pytest.mark.parametrize("limits", [{"budget": 0}, {"states_max": 2}])
def test_running_out_is_not_finishing(limits):
    assert not search(Drawn("a x b", "b x c", "c x d"), **limits).finished


def test_a_machine_that_raises_gives_the_path_to_it():
    class Raising(Drawn):
        def outcomes(self, state, command):
            return 1 // 0 if state == "b" else super().outcomes(state, command)

    crash = search(Raising("a x b", "b y c")).crash
    assert crash.steps == (("x", "b"), ("y", None))
    assert "ZeroDivisionError" in crash.breach.actual


def test_a_cycle_that_avoids_a_fair_exit_is_no_counterexample():
    assert lasso(Drawn("a x b", "b x a", "a SERVE z", "b SERVE z", waiting="ab")) is None


def test_an_exit_that_is_open_only_now_and_then_may_be_missed():
    assert lasso(Drawn("a x b", "b y a", "a SERVE z", "b T b", waiting="ab")) == ["", "x y"]


def test_fairness_is_judged_on_the_cycle_and_not_on_its_component():
    # The shortest cycle, "spin", lies in a fair component, yet it never takes WORK.
    edges = "a spin a", "a WORK z", "a go b", "b WORK c", "b back a", "c WORK z", "c home a"
    assert lasso(Drawn(*edges, waiting="abc")) == ["", "go WORK home"]


def test_the_cycle_takes_every_action_that_stays_possible():
    edges = "a P a", "a Q z", "a go b", "b P z", "b Q b", "b back a"
    assert lasso(Drawn(*edges, waiting="ab")) == ["", "P go Q back"]


@pytest.mark.parametrize("edges", [["a ask b"], ["a ask b", "b optional z"]])
def test_stopping_is_a_counterexample_where_nothing_has_to_happen(edges):
    assert lasso(Drawn(*edges, waiting="b")) == ["ask", ""]


def test_stopping_is_unfair_while_a_fair_action_is_possible():
    assert lasso(Drawn("a ask b", "b SERVE z", waiting="b")) is None


def test_a_self_loop_is_not_progress():
    assert lasso(Drawn("a ask b", "b TICK b", waiting="b")) == ["ask", "TICK"]


def test_a_self_loop_does_not_excuse_another_action():
    assert lasso(Drawn("a ask b", "b TICK b", "b SERVE z", waiting="b")) is None


def test_disturbances_may_lead_to_a_cycle_but_are_not_on_it():
    assert lasso(Drawn("a T b", "b fail! a", "b T z", waiting="ab")) is None
    assert lasso(Drawn("a fail! b", "b T b", waiting="b")) == ["fail!", "T"]


def test_settling_must_last():
    edges = "a T b", "b T a"
    assert lasso(Drawn(*edges, waiting="b")) is None
    assert lasso(Drawn(*edges, waiting="b", and_stays=True)) == ["T", "T T"]


def test_waiters_that_take_turns_do_not_starve():
    drawn = Drawn("a T b", "b T a")
    drawn.progress = (Progress("served", lambda place: [place.name]),)
    assert search(drawn).lassos == {}


def test_an_unexplored_state_is_not_a_dead_end():
    assert lasso(Drawn("a T b", "b T c", "c T z", waiting="abc"), states_max=2) is None


@pytest.mark.parametrize("merged", ["bc", "bcde"])
def test_a_cycle_that_exists_only_among_keys_is_not_reported(merged):
    class Blurred(Drawn):
        def key(self, state, ledger):
            return "b" if state in merged else state

    edges = (f"{here} T {there}" for here, there in itertools.pairwise(f"a{merged}z"))
    found = search(Blurred(*edges, waiting=merged))
    assert (found.lassos, found.unconfirmed) == ({}, {"served": FALSE_CYCLE})


def reachable(edges, start):
    seen = {start}
    while fresh := {to for here, _, to in edges if here in seen} - seen:
        seen |= fresh
    return seen


def has_fair_run(drawn, waiting, and_stays):
    """Tries every set of edges that a run could take for ever."""
    states = reachable(drawn.edges, "a")
    if any(state in waiting and not fair_commands(drawn, state) for state in states):
        return True
    calm = [edge for edge in drawn.edges if edge[0] in states and drawn.is_calm(edge[1])]
    for size in range(1, len(calm) + 1):
        for edges in itertools.combinations(calm, size):
            around = {state for here, _, to in edges for state in (here, to)}
            always = set.intersection(*(fair_commands(drawn, state) for state in around))
            if (
                (any if and_stays else all)(state in waiting for state in around)
                and always <= {name for _, name, _ in edges}
                and all(reachable(edges, state) == around for state in around)
            ):
                return True
    return False


def test_agrees_with_brute_force_on_random_graphs():
    choose, verdicts = random.Random(0).choice, []
    for _ in range(600):
        names = ["P", "P", "Q", "Q", "x", "y!"]
        edges = {f"{choose('abcd')} {choose(names)} {choose('abcd')}" for _ in range(9)}
        waiting, and_stays = choose(["a", "b", "ab", "bc", "bcd"]), choose([False, True])
        drawn = Drawn(*sorted(edges), waiting=waiting, and_stays=and_stays)
        verdicts.append(lasso(drawn) is not None)
        assert verdicts[-1] == has_fair_run(drawn, waiting, and_stays), (edges, waiting, and_stays)
    assert 100 < sum(verdicts) < 500
