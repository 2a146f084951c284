"""Puts the commands of `workqueue` to a queue."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from schedref.conformance.errors import InputError
from schedref.conformance.harness.calls import CallAdapter, Driver, World
from schedref.conformance.harness.described import Plain
from schedref.conformance.harness.virtual_loop import VirtualLoop
from schedref.queues import Item

FLOWS = ("a", "b", "c")
FLOOD_COST, COSTLY_FLOOD_COST = 100, 300
# A queue that lets waiting items age sees the clock move in a flood.
ROUND_MS = 1000


class QueueWorld(World):
    """It pushes no item that is inside already, and removes only one that waits."""

    def __init__(self, config: Plain, call: Callable[..., Plain]) -> None:
        super().__init__(config, call)
        # The push of each item, oldest first. One past its deadline moves to `late`.
        self.waiting: dict[str, Plain] = {}
        self.late: set[str] = set()

    def step(self, command: Plain) -> Plain:
        kind, name = command["type"], command.get("item", "")
        if kind == "flood":
            return self._flood({each["flow"]: each for each in command["streams"]}, command["pops"])
        if kind == "push" and (name in self.waiting or name in self.late):
            return {}
        if kind == "remove" and self.waiting.pop(name, None) is None:
            return {}
        reply = self.call(**command)
        if kind == "push" and not reply.get("refused"):
            self.waiting[name] = dict(command)
        elif kind == "pop" and reply.get("item") is None:
            self.late.clear()
        elif kind == "pop":
            self.waiting.pop(reply["item"], None)
            self.late.discard(reply["item"])
        self._age(command.get("ms", 0))
        return reply

    def _age(self, by_ms: int) -> None:
        for name, push in list(self.waiting.items()):
            if push["timeout_ms"] is not None:
                push["timeout_ms"] -= by_ms
                if push["timeout_ms"] <= 0:
                    self.late.add(self.waiting.pop(name)["item"])

    def _flood(self, streams: dict[str, Plain], pops: int) -> Plain:
        backlog = [flow for flow, stream in streams.items() for _ in range(stream["backlog"])]
        if self.waiting or self.late or not 0 < len(backlog) <= self.config["capacity"]:
            return {}
        inside: dict[str, str] = {}
        served, numbers = dict.fromkeys(streams, 0), count(1)

        def push(flow: str) -> None:
            name, priority = f"{flow}{next(numbers)}", streams[flow]["priority"]
            cost = COSTLY_FLOOD_COST if streams[flow]["is_costly"] else FLOOD_COST
            fields = {"item": name, "flow": flow, "priority": priority, "cost": cost}
            if not self.call("push", **fields, timeout_ms=None).get("refused"):
                inside[name] = flow

        for flow in backlog:
            push(flow)
        for number in count():
            if not inside:
                break
            if (name := self.call("pop").get("item")) not in inside:
                return {"item": name, "is_cut_short": True}
            flow = inside.pop(name)
            if number < pops:
                served[flow] += number >= pops // 4
                self.call("wait", ms=ROUND_MS)
                push(flow)
        return {"served": served}


class QueueDriver(Driver):
    def __init__(self, user: Any, loop: VirtualLoop, config: Plain) -> None:
        super().__init__(user, loop, config)
        user.weights = {flow: config["weights"].get(flow, 1) for flow in FLOWS}
        user.capacity = config["capacity"]
        self._items: dict[str, Item] = {}
        self._queue = self.invoke("create")

    def __call__(self, type: str, **fields: Any) -> Plain:
        match type:
            case "push":
                return {"refused": self._is_refused(self._item(**fields))}
            case "pop" | "peek":
                item = self.invoke(type, self._queue, gives=Item | None)
                return {"item": item and item.name}
            case "size":
                return {"size": self.invoke("size", self._queue, gives=int)}
            case "remove":
                self.invoke("remove", self._queue, self._items[fields["item"]])
            case "wait":
                self.loop.advance(fields["ms"])
        return {}

    def _item(self, item: str, timeout_ms: int | None, **fields: Any) -> Item:
        """One that comes back unchanged is the same object."""
        # No reading of the clock falls on the deadline itself.
        deadline = None if timeout_ms is None else self.loop.time() + (timeout_ms - 0.5) / 1000
        if self._items.get(item) != (new := Item(item, deadline=deadline, **fields)):
            self._items[item] = new
        return self._items[item]

    def _is_refused(self, item: Item) -> bool:
        try:
            return self.invoke("push", self._queue, item) is False and self.user.has_capacity
        except self.user.full_error:
            return True


class QueueAdapter(CallAdapter):
    world, driver, required = QueueWorld, QueueDriver, 3
    methods = (
        "create(self)",
        "push(self, queue, item)",
        "pop(self, queue)",
        "peek(self, queue)",
        "remove(self, queue, item)",
        "size(self, queue)",
    )
    optional = (
        *("peek", "remove", "size", "by_priority", "first_come", "fair", "weighted", "by_cost"),
        *("has_capacity", "has_deadlines"),
    )
    calm_config = {"weights": {}, "capacity": 1000}  # noqa: RUF012

    def _declared(self) -> set[str]:
        for name, base in (("by_cost", "weighted"), ("full_error", "has_capacity")):
            if getattr(self._user, name) and not getattr(self._user, base):
                raise InputError(f"{self.name}.{name} counts only with `{base} = True`")
        return super()._declared()

    def _calm_commands(self) -> Iterator[Plain]:
        push: Plain = {"type": "push", "flow": "a", "priority": 0, "cost": 1, "timeout_ms": None}
        kinds = ("peek", "size", "pop")
        looks: list[Plain] = [{"type": kind} for kind in kinds if hasattr(self._user, kind)]
        yield from (*looks, {**push, "item": "A"}, *looks)
        if "remove" in self.features:
            yield from ({**push, "item": "B"}, {"type": "remove", "item": "B"})
