"""Puts the commands of `balancer` to a load balancer."""

from collections.abc import Callable, Iterator
from typing import Any

from schedref.conformance.errors import InputError
from schedref.conformance.harness.calls import CallAdapter, Driver, World
from schedref.conformance.harness.described import Plain
from schedref.conformance.harness.virtual_loop import VirtualLoop

NAMES = "abcdef"
TURNS = 3


class BalancerWorld(World):
    """It asks for a pick only while a member is live, and tells only of members and requests."""

    def __init__(self, config: Plain, call: Callable[..., Plain]) -> None:
        super().__init__(config, call)
        self.members: list[str] = list(dict.fromkeys(config["members"]))
        self.dead: set[str] = set()
        # The member of each request.
        self.flights: dict[str, str] = {}
        self._is_new = True

    @property
    def live(self) -> list[str]:
        return [member for member in self.members if member not in self.dead]

    def load(self, member: str) -> int:
        return sum(each == member for each in self.flights.values())

    def step(self, command: Plain) -> Plain:
        if self._is_new:
            self._is_new = False
            self._list(self.members)
        member = command.get("member")
        match command["type"]:
            case "members":
                self._list(command["names"])
            case "send" if self.live and command["request"] not in self.flights:
                return {"member": self._send(command["request"])}
            case "end" if command["request"] in self.flights:
                self._end(command["request"])
            case "mark_dead" if member in self.live:
                self.dead.add(member)
                self.call(**command)
            case "mark_alive" if member in self.members and member in self.dead:
                self.dead.remove(member)
                self.call(**command)
            case "load" if member in self.members:
                return self.call(**command)
            case "burst" if self.live and not self.flights:
                return {"picks": self._burst(command)}
        return {}

    def _list(self, names: list[str]) -> None:
        if names:
            self.members = list(dict.fromkeys(names))
            self.call("members", names=list(self.members))

    def _send(self, request: str) -> str | None:
        member: str | None = self.call("send", request=request).get("member")
        if member in self.members:
            self.flights[request] = member
        return member

    def _end(self, request: str) -> None:
        self.call("ended", request=request, member=self.flights.pop(request))

    def _burst(self, burst: Plain) -> dict[str, int]:
        picks = dict.fromkeys(self.live, 0)
        for number in range(burst["requests"]):
            if (member := self._send(request := f"burst{number}")) is not None:
                picks[member] = picks.get(member, 0) + 1
            if member not in self.members:
                break
            if burst["one_at_a_time"]:
                self._end(request)
            if not burst["is_measured"] and min(picks.values()) >= TURNS:
                break
        for request in list(self.flights):
            self._end(request)
        return picks


class BalancerDriver(Driver):
    def __init__(self, user: Any, loop: VirtualLoop, config: Plain) -> None:
        super().__init__(user, loop, config)
        user.weights = {name: config["weights"].get(name, 1) for name in NAMES}
        user.limit = config["limit"]
        self._names: tuple[str, ...] = ()
        self._tickets: dict[str, Any] = {}
        self._balancer = self.invoke("create")

    def __call__(self, type: str, **fields: Any) -> Plain:
        # A balancer may prefer the member that it used longest ago.
        self.loop.advance(1)
        match type:
            case "members":
                self._names = tuple(fields["names"])
                self.invoke("members", self._balancer, fields["names"])
            case "send":
                name = self.invoke("pick", self._balancer, gives=str | None)
                if name in self._names:
                    self._tickets[fields["request"]] = self.invoke("started", self._balancer, name)
                return {"member": name}
            case "ended":
                ticket = self._tickets.pop(fields["request"])
                self.invoke("ended", self._balancer, fields["member"], ticket)
            case "load":
                return {"load": self.invoke("load", self._balancer, fields["member"], gives=int)}
            case "mark_dead" | "mark_alive":
                self.invoke(type, self._balancer, fields["member"])
        return {}


class BalancerAdapter(CallAdapter):
    world, driver, required = BalancerWorld, BalancerDriver, 3
    methods = (
        "create(self)",
        "members(self, balancer, names)",
        "pick(self, balancer)",
        "started(self, balancer, name)",
        "ended(self, balancer, name, ticket)",
        "load(self, balancer, name)",
        "mark_dead(self, balancer, name)",
        "mark_alive(self, balancer, name)",
    )
    optional = (
        *("least_loaded", "better_of_two", "spreads_ties", "weighted", "has_limit"),
        *("load", "mark_dead"),
    )
    calm_config = {"members": ["a", "b"], "weights": {}, "limit": 10_000}  # noqa: RUF012

    def _declared(self) -> set[str]:
        if hasattr(self._user, "mark_dead") != hasattr(self._user, "mark_alive"):
            raise InputError(f"{self.name} needs both `mark_dead` and `mark_alive`, or neither")
        return super()._declared()

    def _calm_commands(self) -> Iterator[Plain]:
        yield from ({"type": kind, "request": "r1"} for kind in ("send", "end"))
        kinds = ("load", "mark_dead", "mark_alive")
        yield from ({"type": kind, "member": "a"} for kind in kinds if hasattr(self._user, kind))
