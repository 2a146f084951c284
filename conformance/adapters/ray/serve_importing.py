"""Imports Ray Serve's real request routers from a plain `pip install ray`, 2.46 and later."""

import importlib
import importlib.util
import logging
from types import SimpleNamespace
from typing import Any

from schedref.conformance.adapters.ray import importing

PRIVATE = "ray.serve._private"
# Transport and HTTP code. Routers name its types, but talk only to the replicas they are given.
TRANSPORT = (
    f"{PRIVATE}.http_util",
    f"{PRIVATE}.long_poll",
    f"{PRIVATE}.replica_result",
    f"{PRIVATE}.serialization",
    f"{PRIVATE}.thirdparty",
    f"{PRIVATE}.utils",
    "ray._private.grpc_utils",
    "ray.serve.generated",
    "ray.serve.grpc_util",
)


class Serve:
    """The routing code of the installed release, under the names of the newest one."""

    def __init__(self) -> None:
        self.ray = importing.import_ray()
        if not has_module("starlette"):
            importing.stub_out("starlette", *TRANSPORT)
            if not has_module("grpc"):
                importing.stub_out("grpc")
        if not has_module("pydantic"):
            importing.stub_out("ray._common.pydantic_compat")
        importing.skip_initialisers("ray.serve")
        self.common = importlib.import_module(f"{PRIVATE}.common")
        self.exceptions = importlib.import_module("ray.exceptions")
        self.logger = logging.getLogger("ray.serve")
        self.logger.propagate = False
        self.logger.handlers = [logging.NullHandler()]
        if has_module(f"{PRIVATE}.request_router"):
            package, names = f"{PRIVATE}.request_router", ("request_router", "pow_2_router")
        elif has_module(f"{PRIVATE}.replica_scheduler"):
            package, names = f"{PRIVATE}.replica_scheduler", ("common", "pow_2_scheduler")
        else:
            raise importing.too_old("the routing code that we drive", "2.46")
        self.requests, self.base, self.power_of_two = (
            importlib.import_module(f"{package}.{name}") for name in ("common", *names)
        )
        self.default_router = (
            getattr(self.power_of_two, "PowerOfTwoChoicesRequestRouter", None)
            or self.power_of_two.PowerOfTwoChoicesReplicaScheduler
        )
        self.deployment_id = self.common.DeploymentID(name="deployment", app_name="app")
        # Whether a router finds a listed replica's actor by name, which fails for a dead one.
        self.looks_up_actors = hasattr(self.common.RunningReplicaInfo, "get_actor_handle")

    def experimental(self, name: str, first_release: str) -> Any:
        """A module of `ray.serve.experimental`."""
        if not has_module(f"ray.serve.experimental.{name}"):
            raise importing.too_old(name, first_release)
        return importlib.import_module(f"ray.serve.experimental.{name}")

    def use_clock(self, time_module: SimpleNamespace, *more_modules: Any) -> None:
        """Ages are read from `time.time()`, which a virtual loop does not move."""
        for module in (self.requests, self.base, self.power_of_two, *more_modules):
            if hasattr(module, "time"):
                vars(module)["time"] = time_module

    def router(self, router_class: Any, *, use_cache: bool, **options: Any) -> Any:
        options.setdefault("handle_source", self.common.DeploymentHandleSource.REPLICA)
        return router_class(
            deployment_id=self.deployment_id,
            use_replica_queue_len_cache=use_cache,
            **options,
        )

    def replica_id(self, name: str) -> Any:
        return self.common.ReplicaID(unique_id=name, deployment_id=self.deployment_id)

    def request(self, internal_id: str, model: str = "") -> Any:
        """A `PendingRequest`. It must be made inside the loop."""
        metadata = self.common.RequestMetadata(
            request_id=internal_id, internal_request_id=internal_id, multiplexed_model_id=model
        )
        return self.requests.PendingRequest([], {}, metadata)

    def update(self, router: Any, replicas: list["FakeReplica"]) -> None:
        """As when the controller's list arrives. Each replica stands for its entry there too."""
        method = getattr(router, "_update_running_replicas", None)
        (method or router.update_running_replicas)(replicas)

    def choose(self, router: Any, request: Any, *, is_retry: bool = False) -> Any:
        """The coroutine that routes one request."""
        method = getattr(router, "_choose_replica_for_request", None)
        return (method or router.choose_replica_for_request)(request, is_retry=is_retry)


class FakeReplica:
    """What a router reads of a `RunningReplica`. `probe(deadline_s)` gives an awaitable."""

    node_id: str | None = None
    availability_zone: str | None = None

    def __init__(self, replica_id: Any, limit: int, probe: Any, models: Any = ()) -> None:
        self.replica_id = replica_id
        self.max_ongoing_requests = limit
        self.multiplexed_model_ids = set(models)
        self._probe = probe

    def update_replica_info(self, replica_info: Any) -> None:
        pass

    def push_proxy_handle(self, handle: Any) -> None:
        pass

    def get_queue_len(self, *, deadline_s: float) -> Any:
        return self._probe(deadline_s)


def has_module(name: str) -> bool:
    try:
        return importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:
        return False
