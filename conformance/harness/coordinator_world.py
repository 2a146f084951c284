"""The clock, cluster and autoscaler around a Python coordinator, and the calls made on it."""

import asyncio
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

from schedref.model.values import UNIT

Plain = dict[str, Any]

FLAWS: dict[str | None, dict[Any, Any]] = {
    None: {},
    "nan_amount": {"CPU": math.nan},
    "text_amount": {"CPU": "1"},
    "number_as_name": {7: 1},
}


def as_numbers(amounts: Mapping[str, int]) -> dict[str, float]:
    """Whole amounts are integers, as callers write them."""
    return {name: n / UNIT if n % UNIT else n // UNIT for name, n in amounts.items()}


class CoordinatorWorld(ABC):
    """A subclass makes the five calls; its coordinator uses `now`, `listed`, `dead` and `send`."""

    _sent: list[Plain] | None

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def request(self, command: Plain, bundles: list[Plain], selectors: list[Plain]) -> None: ...

    @abstractmethod
    def cancel(self, job: str) -> None: ...

    @abstractmethod
    def read(self, job: str, fresh: bool) -> Iterable[tuple[str | None, Mapping[str, float]]]:
        """Each grant, with its node if that is known."""

    @abstractmethod
    def tick(self) -> bool:
        """Whether another tick will come."""

    def now(self) -> float:
        reading_ms = self._now_ms
        self._readings += 1
        if self._lag and self._readings == self._lag["readings"]:
            self._pass_lag()
        return reading_ms / 1000

    def listed(self) -> Iterable[Plain]:
        """The dead nodes too."""
        if self._listings_fail:
            raise ConnectionError("the nodes cannot be listed")
        return self.nodes.values()

    def send(self, bundles: Iterable[tuple[Mapping[str, float], Mapping[str, str]]]) -> None:
        if self._send_error:
            raise self._send_error("the autoscaler cannot be reached")
        self._sent = [
            {"resources": self._exact(amounts), "selector": dict(selector), "count": len(list(run))}
            for (amounts, selector), run in groupby(bundles)
        ]

    def reset(self, config: Plain) -> None:
        self.nodes = {node["id"]: node for node in config["nodes"]}
        self.dead: set[str] = set()
        self._now_ms: int = 0
        self._send_error: type[BaseException] | None = None
        self._listings_fail: bool = False
        # Of the next call, and of the present one until it has passed.
        self._next_lag: Plain | None = None
        self._lag: Plain | None = None
        self._readings = 0
        self._ticking = True
        self._jobs: dict[str, None] = {}
        self.start()

    def step(self, command: Plain) -> Plain:
        self._sent = None
        self._garbled = self._arguments_changed = False
        error = None
        if command["type"] in ("request", "cancel", "read", "tick"):
            self._lag, self._next_lag, self._readings = self._next_lag, None, 0
        try:
            self._apply(command)
        except (Exception, asyncio.CancelledError) as raised:
            error = f"{type(raised).__name__}: {raised}"
        self._pass_lag()
        grants = {
            job: [{"node": node, "resources": self._exact(amounts)} for node, amounts in held]
            for job in self._jobs
            if (held := list(self.read(job, fresh=False)))
        }
        return {
            "grants": grants,
            "sent": self._sent,
            "error": error,
            "arguments_changed": self._arguments_changed,
            "ticking": self._ticking,
            "garbled": self._garbled,
        }

    def _pass_lag(self) -> None:
        self._now_ms += self._lag["ms"] if self._lag else 0
        self._lag = None

    def _apply(self, command: Plain) -> None:
        match command["type"]:
            case "request":
                self._request(command)
            case "cancel":
                self.cancel(command["job"])
            case "read":
                self.read(command["job"], command["fresh"])
            case "tick":
                self._ticking = self._ticking and self.tick()
            case "wait":
                self._now_ms += command["ms"]
            case "node_joins":
                self.nodes.setdefault(command["node"]["id"], command["node"])
            case "node_dies":
                self.dead |= {command["id"]} & self.nodes.keys()
            case "sends_fail" if command.get("is_interrupted"):
                self._send_error = asyncio.CancelledError
            case "sends_fail":
                self._send_error = ConnectionError
            case "sends_recover":
                self._send_error = None
            case "listings":
                self._listings_fail = command["fail"]
            case "lag":
                self._next_lag = command

    def _request(self, command: Plain) -> None:
        self._jobs[command["job"]] = None
        listed = [bundle for bundle in command["bundles"] for _ in range(bundle["count"])]
        bundles = [as_numbers(bundle["resources"]) | FLAWS[bundle["flaw"]] for bundle in listed]
        selectors = [dict(bundle["selector"]) for bundle in listed]
        before = list(map(dict, bundles)), list(map(dict, selectors))
        try:
            self.request(command, bundles, selectors)
        finally:
            self._arguments_changed = before != (bundles, selectors)

    def _exact(self, amounts: Mapping[str, float]) -> dict[str, int]:
        finite = {name: amount for name, amount in amounts.items() if math.isfinite(amount)}
        self._garbled |= len(finite) < len(amounts)
        return {name: int(n) * UNIT + round((n - int(n)) * UNIT) for name, n in finite.items()}
