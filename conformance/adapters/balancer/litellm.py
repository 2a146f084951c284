"""The least-busy strategy of LiteLLM's router, with its cache in memory."""

import os
from importlib.metadata import version
from typing import Any

from schedref.balancers import Balancer


class LeastBusy(Balancer):
    name = f"litellm {version('litellm')} least-busy"
    least_loaded = spreads_ties = True

    def __init__(self) -> None:
        os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # Or else its import downloads prices.
        from litellm.router_strategy import least_busy

        self.module = least_busy

    def create(self) -> Any:
        return self.module.LeastBusyLoggingHandler(router_cache=self.module.DualCache())

    def members(self, handler: Any, names: list[str]) -> None:
        self.healthy = [{"model_info": {"id": name}} for name in names]

    def pick(self, handler: Any) -> Any:
        return handler.get_available_deployments("model", self.healthy)["model_info"]["id"]

    def started(self, handler: Any, name: str) -> Any:
        parameters = {"metadata": {"model_group": "model"}, "model_info": {"id": name}}
        handler.log_pre_api_call("model", [], call := {"litellm_params": parameters})
        return call

    def ended(self, handler: Any, name: str, call: Any) -> None:
        handler.log_success_event(call, None, None, None)
