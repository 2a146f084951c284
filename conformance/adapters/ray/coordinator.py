"""Ray Data's coordinator actor, as a plain object on a virtual clock.

Demand goes through the real `ray.autoscaler.sdk.request_resources`, whose argument checks can
refuse it, and ticks come from the real body of the tick thread.
"""

import copy
import importlib
import inspect
import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from schedref.conformance.adapters.ray import importing
from schedref.conformance.errors import CannotJudge
from schedref.conformance.harness.coordinator_world import CoordinatorWorld, Plain, as_numbers

PACKAGE = "ray.data._internal.cluster_autoscaler"
HEAD_MARK = "node:__internal_head__"


def load_coordinator() -> tuple[Any, Any]:
    """Ray's module of the actor, and its module of the arguments' types."""
    importing.import_ray()
    try:
        importing.skip_initialisers("ray.data", "ray.data._internal", PACKAGE)
        importing.stub_out("ray.data._internal.execution")
        actor = importlib.import_module(f"{PACKAGE}.default_autoscaling_coordinator")
    except ModuleNotFoundError as error:
        if (error.name or str(error)).startswith(PACKAGE):
            raise importing.too_old("Ray Data's autoscaling coordinator", "2.53") from error
        raise
    return actor, importlib.import_module(f"{PACKAGE}.base_autoscaling_coordinator")


class _Asleep(BaseException):
    """Leaves the tick thread's loop where it would wait for the next tick."""


class RayCoordinator(CoordinatorWorld):
    def __init__(self) -> None:
        self._module, self._types = load_coordinator()
        self.name = importing.ray_name()
        logging.disable(logging.CRITICAL)
        sdk: Any = importlib.import_module("ray.autoscaler.sdk.sdk")
        sdk.commands = SimpleNamespace(request_resources=self._receive_demand)
        self._class = self.actor_class()
        self._read_name = next(
            name
            for name in ("get_reserved_resources", "get_allocated_resources")
            if hasattr(self._class, name)
        )
        self._arguments = inspect.signature(self._class.request_resources).parameters
        self._shares_by_name = self._arguments["request_remaining"].default is not False
        self.features = self._find_features()

    def actor_class(self) -> Any:
        actor = self._module._AutoscalingCoordinatorActor
        self.surround(self._module)
        return getattr(actor, "__ray_actor_class__", actor)

    def surround(self, module: Any) -> None:
        """Gives a module our clock and cluster, and a thread that runs only when a tick is due."""
        # Ray 2.53 ticks by calling itself as an actor.
        itself = SimpleNamespace(tick=SimpleNamespace(remote=lambda: self._actor.tick()))
        module.time = SimpleNamespace(time=self.now, monotonic=self.now, sleep=self._sleep)
        module.threading = SimpleNamespace(
            Thread=self._thread, Lock=threading.Lock, RLock=threading.RLock
        )
        module.ray = SimpleNamespace(
            autoscaler=importlib.import_module("ray.autoscaler"),
            nodes=self._list_nodes,
            is_initialized=lambda: True,
            get=lambda result: result,
            get_runtime_context=lambda: SimpleNamespace(current_actor=itself),
        )

    def _find_features(self) -> list[str]:
        self.reset({"nodes": []})
        self._actor.request_resources("probe", [{"CPU": 0.5}], 1)
        read = getattr(self._actor, self._read_name)
        has = {
            "fractions": [each["resources"] for each in self._sent or ()] == [{"CPU": 5000}],
            "node-ids": isinstance(read("probe"), dict),
            "selectors": "label_selectors" in self._arguments,
            "strategies": "strategy" in self._arguments,
            "share-by-resource": self._shares_by_name,
            "slow-calls": True,
            "debug-logs": True,
            "failing-listings": True,
            "fresh-reads": "recompute" in inspect.signature(read).parameters,
        }
        return [feature for feature, is_there in has.items() if is_there]

    def reset(self, config: Plain) -> None:
        logger = logging.getLogger(PACKAGE)
        logger.setLevel(logging.DEBUG)
        logger.propagate, logger.handlers = False, [logging.NullHandler()]
        logging.disable(logging.NOTSET if config.get("debug_logs") else logging.CRITICAL)
        super().reset(config)

    def start(self) -> None:
        self._garbled = False
        self._tick_loop: Callable[[], None] | None = None
        seams = {"get_current_time": self.now, "get_cluster_nodes": self._list_nodes}
        accepted = inspect.signature(self._class.__init__).parameters
        self._actor: Any = self._class(**{name: seams[name] for name in seams if name in accepted})
        if self._tick_loop is None:
            raise CannotJudge(f"{self.name} started no tick thread, which this adapter relies on")

    def request(self, command: Plain, bundles: list[Plain], selectors: list[Plain]) -> None:
        shares = command["shares"]
        options = {
            "request_remaining": list(shares) if self._shares_by_name else bool(shares),
            "priority": self._types.ResourceRequestPriority[command["priority"].upper()],
        }
        if any(selectors):
            options["label_selectors"] = selectors
        if command["subcluster"] is not None:
            options["subcluster_selector"] = {"ray-subcluster": command["subcluster"]}
        if command["strategy"] != "pack":
            options["strategy"] = self._types.ResourceRequestStrategy[command["strategy"].upper()]
        lifetime_s = command["expire_after_ms"] / 1000
        # Production reaches the coordinator only by actor calls, which copy their arguments.
        bundles, options = copy.deepcopy((bundles, options))
        self._actor.request_resources(command["job"], bundles, lifetime_s, **options)

    def cancel(self, job: str) -> None:
        self._actor.cancel_request(job)

    def read(self, job: str, fresh: bool) -> Iterable[tuple[str | None, Mapping[str, float]]]:
        held = getattr(self._actor, self._read_name)(job, **({"recompute": True} if fresh else {}))
        grants = held.items() if isinstance(held, dict) else ((None, each) for each in held)
        return [
            (node, {name: amount for name, amount in amounts.items() if name != HEAD_MARK})
            for node, amounts in grants
        ]

    def tick(self) -> bool:
        self._is_due = True
        try:
            if self._tick_loop:
                self._tick_loop()
        except _Asleep:
            return True
        except Exception:
            return False
        return False

    def _thread(self, target: Callable[[], None], **options: Any) -> Any:
        self._tick_loop = target
        return SimpleNamespace(start=lambda: None)

    def _sleep(self, seconds: float) -> None:
        if not self._is_due:
            raise _Asleep
        self._is_due = False

    def _list_nodes(self) -> list[Plain]:
        return [
            {
                "NodeID": node["id"],
                "Alive": node["id"] not in self.dead,
                "Resources": {
                    **{name: float(n) for name, n in as_numbers(node["resources"]).items()},
                    **({HEAD_MARK: 1.0} if node["head"] else {}),
                },
                "Labels": dict(node["labels"]),
            }
            for node in self.listed()
        ]

    def _receive_demand(
        self, cpus: None, bundles: list[Plain], selectors: list[Plain] | None = None
    ) -> None:
        self.send(zip(bundles, selectors or [{}] * len(bundles), strict=True))


class RayCoordinatorDropIn(RayCoordinator):
    """Our actor, called exactly as Ray's is."""

    def actor_class(self) -> Any:
        drop_in = importing.drop_in("coordinator")
        self.name = f"our coordinator in {self.name}"
        self.surround(drop_in)
        return drop_in.CoordinatorActor
