"""The proofs of the policy queue: one invariant, over shapes that each open up a few features."""

from collections.abc import Mapping
from functools import partial

from schedref.invariants.proving.proof import Induction, deep
from schedref.invariants.queue.invariant import any_state, usual_names
from schedref.invariants.queue.shape import LIMITS, SHARED, Shape
from schedref.model.queue.bare import State
from schedref.model.queue.messages import Command, Config, Finish, PolicyClass, Submit

PINNED = SHARED, (1, None)
LEAVING = "leaves-exactly-once", "removal-is-free"
SERVING = *LEAVING, "order-within-class", "serves-only-runnable", "work-conserving"
_VIEWS = "counters-add-up", "credit-is-bounded", "memory-is-bounded"


def _unequal_sizes(values: Mapping[str, int]) -> tuple[Config, list[Command]]:
    """One wrong step is within the allowance. A breach takes two backlogs that repeat it."""
    classes = tuple(PolicyClass(name, 30, busy_tokens=0) for name in "ab")
    costs = {"a": 70, "b": 100}
    arrivals = [Submit(f"{name}{at}", name, costs[name]) for at in range(1, 16) for name in costs]
    return Config(classes), [*arrivals, *[Finish()] * len(arrivals)]


def _counts(state: State) -> dict[str, int]:
    workers = 0 if state.config.bare else len(state.fleet.batch_tokens)
    return {"class": len(state.config.classes), "worker": workers}


def induction(name: str, shape: Shape, *laws: str) -> Induction:
    clauses = {
        "The model and the observer hold the same requests": True,
        "credit is below the quantum or the class's largest cost": shape.serves,
        "a lead is at most the balance of top-ups and credit": "shares-follow-weights" in laws,
        "the observer suspects each parked lane": "no-stranded-lane" in laws,
        "the last view shows what waits": shape.views,
        "no head can run": not shape.bare,
    }
    return Induction(
        name=name,
        laws=tuple(f"queue.{law}" for law in laws),
        invariant="; ".join(clause for clause, applies in clauses.items() if applies) + ".",
        assumptions=shape.assumptions(),
        config=shape.config,
        states=partial(any_state, shape),
        commands=shape.command,
        rename=usual_names,
        counts=_counts,
        witness=_unequal_sizes if "shares-follow-weights" in laws else None,
    )


PROOFS = (
    induction(
        "ranks",
        Shape(policies=("fcfs", "lcfs", "wspt"), priorities=True, jumps=True, deadlines=True),
        *SERVING,
        "expires-on-time",
    ),
    induction("lanes", Shape(placements=PINNED, jumps=True), *SERVING, "no-stranded-lane"),
    induction(
        "two-workers-lanes", Shape(placements=((1, None), (2, None))), *SERVING, "no-stranded-lane"
    ),
    induction(
        "lanes-of-two-classes",
        Shape(classes="ab", placements=PINNED, requests=1),
        *LEAVING,
        "serves-only-runnable",
        "work-conserving",
    ),
    induction("three-classes", Shape(classes="abc", requests=1), *LEAVING, "work-conserving"),
    induction("shares", Shape(classes="ab", requests=3, laps=2), *SERVING, "shares-follow-weights"),
    induction(
        "credit",
        Shape(classes="ab", views=True, bulk_removals=True, laps=2),
        *SERVING,
        *_VIEWS,
        "shares-follow-weights",
    ),
    induction("deadlines", Shape(deadlines=True, views=True), *SERVING, *_VIEWS, "expires-on-time"),
    induction(
        "counters",
        Shape(requests=1, views=True, cached=True, bad_calls=True, void_commands=True, laps=3),
        *LEAVING,
        *_VIEWS,
        "bad-input-refused",
    ),
    induction(
        "limits",
        Shape(limits=LIMITS, cached=True, workers=2, serves=False),
        *LEAVING,
        "limits-hold",
    ),
    induction(
        "host",
        Shape(
            bare=False,
            workers=2,
            passing_workers=(2,),
            placements=(SHARED, (2, None), (None, frozenset({2}))),
            requests=3,
        ),
        *SERVING,
        "least-loaded-with-room",
    ),
    induction(
        "host-crashes",
        Shape(bare=False, workers=2, passing_workers=(2,), crashes=True, requests=3),
        *SERVING,
    ),
    induction(
        "host-limits",
        Shape(
            bare=False,
            passing_workers=(1,),
            limits=LIMITS[:1],
            deadlines=True,
            cached=True,
            void_commands=True,
        ),
        *LEAVING,
        "serves-only-runnable",
        "work-conserving",
        "limits-hold",
        "expires-on-time",
    ),
    induction(
        "host-batches",
        Shape(bare=False, workers=2, passing_workers=(2,), busy_quarters=(2,), requests=3),
        *LEAVING,
        "serves-only-runnable",
        "work-conserving",
        "least-loaded-with-room",
    ),
    deep(
        induction(
            "three-backlogs", Shape(classes="abc", requests=3), *SERVING, "shares-follow-weights"
        )
    ),
)
