"""The shapes for which the queue is proved: which configs and commands each one covers."""

from collections.abc import Callable

from schedref.invariants.proving.symbolic import Path
from schedref.invariants.text import count, listing
from schedref.model.immutable import frozen
from schedref.model.queue.bare import State
from schedref.model.queue.messages import (
    Advance,
    BadInput,
    Cancel,
    Command,
    Config,
    Crash,
    Drain,
    Finish,
    Inspect,
    Join,
    Leave,
    Misuse,
    PolicyClass,
    Pop,
    RecheckAllWorkers,
    RecheckWorker,
    Retain,
    Submit,
    TakeIf,
)

# The worker that a request is pinned to, and those that it is allowed on.
Placement = tuple[int | None, frozenset[int] | None]
SHARED: Placement = None, None
LIMITS = ("request_limit", "raw_token_limit", "cached_token_limit")
# Any request that has left, or was never there.
STRANGER = "stranger"


@frozen(kw_only=True)
class Shape:
    """What is off here stays at its default in every config and command."""

    classes: str = "a"
    # That wait or run at once.
    requests: int = 2
    bare: bool = True
    workers: int = 1
    # Those that join and leave.
    passing_workers: tuple[int, ...] = ()
    crashes: bool = False
    policies: tuple[str, ...] = ("fcfs",)
    placements: tuple[Placement, ...] = (SHARED,)
    # The model runs every lap of the ring, so a path's length follows cost over quantum.
    laps: int = 1
    serves: bool = True
    priorities: bool = False
    jumps: bool = False
    deadlines: bool = False
    cached: bool = False
    limits: tuple[str, ...] = ()
    busy_quarters: tuple[int | None, ...] = (None,)
    bulk_removals: bool = False
    views: bool = False
    bad_calls: bool = False
    void_commands: bool = False

    def describe(self) -> str:
        pinned = [worker for worker, _ in self.placements if worker]
        covered = {
            "priorities": self.priorities,
            "jumps": self.jumps,
            "deadlines": self.deadlines,
            "cached tokens": self.cached,
            "limits": self.limits,
            count(len(pinned), "pinned lane"): pinned,
            "allow lists": any(allowed for _, allowed in self.placements),
            "a worker that joins and leaves": self.passing_workers,
            "crashes": self.crashes,
            "busy fractions": any(self.busy_quarters),
            "bulk removals": self.bulk_removals,
            "views": self.views,
            "bad calls": self.bad_calls,
            "commands that do nothing": self.void_commands,
            "no pops": not self.serves,
        }
        kind = "a bare queue" if self.bare else f"a host of {count(self.workers, 'worker')}"
        classes = f"{count(len(self.classes), 'class', 'classes')} ({listing(self.policies)})"
        extras = listing(name for name, is_on in covered.items() if is_on)
        requests = f"up to {count(self.requests, 'request')} at once"
        return f"{kind}, {classes}, {requests}" + (
            f"; with {extras}" if any(covered.values()) else ""
        )

    def assumptions(self) -> tuple[str, ...]:
        quanta = "its quantum" if self.laps == 1 else f"{self.laps} quanta"
        return (f"a request costs at most {quanta}",) if self.serves else ()

    def config(self, path: Path) -> Config:
        classes = tuple(self._class(path, name) for name in self.classes)
        return Config(classes, self.workers, path.integer("batch", 1), self.bare)

    def _class(self, path: Path, name: str) -> PolicyClass:
        settings = {limit: path.optional(f"{limit}_{name}") for limit in self.limits}
        if not self.bare:
            settings["busy_quarters"] = path.choice(f"quarters_{name}", self.busy_quarters)
            settings["busy_tokens"] = path.integer(f"busy_{name}")
        policy = path.choice(f"policy_{name}", self.policies)
        return PolicyClass(name, path.integer(f"quantum_{name}", 1), policy, **settings)  # type: ignore[arg-type]

    def command(self, path: Path, state: State, ledger: object) -> Command:
        waiting = [entry.request for entry in state.entries]
        running = [each.request for each in state.fleet.running]
        pinned = [worker for worker, _ in self.placements if worker]
        kinds: dict[Callable[[], Command], object] = {
            (lambda: self.submit(path, state.config, _unused(waiting + running))): (
                len(waiting + running) < self.requests
            ),
            (lambda: Cancel(path.choice("request", waiting or [STRANGER]))): True,
            (lambda: Advance(path.integer("seconds"))): self.deadlines,
            (lambda: Pop(path.subset("rejects", waiting))): self.bare and self.serves,
            (lambda: RecheckWorker(path.choice("worker", pinned))): self.bare and pinned,
            RecheckAllWorkers: self.bare and pinned,
            (lambda: Finish(path.choice("request", [None, *running[1:]]))): running,
            (lambda: self._change_workers(path)): self.passing_workers,
            (lambda: self._bulk_removal(path, waiting)): self.bulk_removals,
            Inspect: self.views,
            (lambda: BadInput(path.choice("misuse", Misuse))): self.bad_calls,
            (lambda: self._void(path, waiting + running)): self.void_commands,
        }
        return path.choice("kind", [draw for draw, is_on in kinds.items() if is_on])()

    def submit(self, path: Path, config: Config, name: str) -> Submit:
        own = path.choice("class", config.classes)
        tokens = path.integer("tokens", 1, self.laps * own.quantum if self.serves else None)
        return Submit(
            name,
            own.name,
            tokens,
            path.integer("cached") if self.cached else 0,
            *path.choice("placement", self.placements),
            path.integer("priority") if self.priorities else 0,
            path.integer("jump", None) if self.jumps else 0,
            path.optional("timeout") if self.deadlines else None,
        )

    def _void(self, path: Path, in_use: list[str]) -> Command:
        elsewhere: list[Command] = [Finish(), Leave(1)] if self.bare else [Pop(), Drain()]
        repeats = (Submit(name, self.classes[0]) for name in in_use)
        return path.choice("void", [*elsewhere, *repeats, Submit(STRANGER, "no such class")])

    def _change_workers(self, path: Path) -> Command:
        worker = path.choice("worker", self.passing_workers)
        if path.flag("joins"):
            return Join(worker, path.integer("batch", 1))
        return Crash(worker) if self.crashes and path.flag("crashes") else Leave(worker)

    def _bulk_removal(self, path: Path, waiting: list[str]) -> Command:
        kind = path.choice("removal", ("drain", "retain", "take"))
        if kind == "drain":
            return Drain()
        named = path.subset("named", waiting)
        return (
            Retain(named) if kind == "retain" else TakeIf(named, path.choice("class", (None, "a")))
        )


def _unused(names: list[str]) -> str:
    return next(name for at in range(len(names) + 1) if (name := f"r{at}") not in names)
