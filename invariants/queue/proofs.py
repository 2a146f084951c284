"""The proofs of the policy queue: one invariant, over shapes that each open up a few features."""

from collections.abc import Mapping
from functools import partial

from schedref.invariants.proving.proof import Induction
from schedref.invariants.queue.invariant import any_state, usual_names
from schedref.invariants.queue.shape import LIMITS, SHARED, Shape
from schedref.model.queue.bare import State
from schedref.model.queue.messages import Command, Config, Finish, PolicyClass, Submit

_PINNED = SHARED, (1, None)
_LEAVING = "leaves-exactly-once", "removal-is-free"
_SERVING = *_LEAVING, "order-within-class", "serves-only-runnable", "work-conserving"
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


def _induction(name: str, shape: Shape, *laws: str) -> Induction:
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
    _induction(
        "ranks",
        Shape(policies=("fcfs", "lcfs", "wspt"), priorities=True, jumps=True, deadlines=True),
        *_SERVING,
        "expires-on-time",
    ),
    _induction("lanes", Shape(placements=_PINNED, jumps=True), *_SERVING, "no-stranded-lane"),
    _induction(
        "two-workers-lanes", Shape(placements=((1, None), (2, None))), *_SERVING, "no-stranded-lane"
    ),
    _induction(
        "lanes-of-two-classes",
        Shape(classes="ab", placements=_PINNED, requests=1),
        *_LEAVING,
        "serves-only-runnable",
        "work-conserving",
    ),
    _induction("three-classes", Shape(classes="abc", requests=1), *_LEAVING, "work-conserving"),
    _induction(
        "shares", Shape(classes="ab", requests=3, laps=2), *_SERVING, "shares-follow-weights"
    ),
    _induction(
        "credit",
        Shape(classes="ab", views=True, bulk_removals=True, laps=2),
        *_SERVING,
        *_VIEWS,
        "shares-follow-weights",
    ),
    _induction(
        "deadlines", Shape(deadlines=True, views=True), *_SERVING, *_VIEWS, "expires-on-time"
    ),
    _induction(
        "counters",
        Shape(requests=1, views=True, cached=True, bad_calls=True, void_commands=True, laps=3),
        *_LEAVING,
        *_VIEWS,
        "bad-input-refused",
    ),
    _induction(
        "limits",
        Shape(limits=LIMITS, cached=True, workers=2, serves=False),
        *_LEAVING,
        "limits-hold",
    ),
    _induction(
        "host",
        Shape(
            bare=False,
            workers=2,
            passing_workers=(2,),
            placements=(SHARED, (2, None), (None, frozenset({2}))),
            requests=3,
        ),
        *_SERVING,
        "least-loaded-with-room",
    ),
    _induction(
        "host-crashes",
        Shape(bare=False, workers=2, passing_workers=(2,), crashes=True, requests=3),
        *_SERVING,
    ),
    _induction(
        "host-limits",
        Shape(
            bare=False,
            passing_workers=(1,),
            limits=LIMITS[:1],
            deadlines=True,
            cached=True,
            void_commands=True,
        ),
        *_LEAVING,
        "serves-only-runnable",
        "work-conserving",
        "limits-hold",
        "expires-on-time",
    ),
    _induction(
        "host-batches",
        Shape(bare=False, workers=2, passing_workers=(2,), busy_quarters=(2,), requests=3),
        *_LEAVING,
        "serves-only-runnable",
        "work-conserving",
        "least-loaded-with-room",
    ),
)
