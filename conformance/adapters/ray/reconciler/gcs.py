"""A round's nodes and demand, as Ray's global control store shows them."""

import hashlib
import re
from types import SimpleNamespace
from typing import Any

from schedref.conformance.adapters.ray.reconciler.calls import EPOCH_NS, Calls
from schedref.conformance.adapters.ray.reconciler.kubernetes import HEAD, HEAD_GROUP, Plain
from schedref.model.values import UNIT

NODE_ID_BYTES = 28
# Ray's dashboard is a job too, and never ends.
DASHBOARD = "_ray_internal_dashboard"
HEAD_RESOURCES = {"node:__internal_head__": UNIT}
HEAD_NODE: Plain = {
    "machine": HEAD,
    "group": HEAD_GROUP,
    "total": HEAD_RESOURCES,
    "free": HEAD_RESOURCES,
    "labels": {},
    "health": "alive",
    "idle_ms": None,
}
CONDITION = re.compile(r"(!?)(?:in\((.*)\)|(.*))", re.DOTALL)


def _node_id(node: Plain) -> bytes:
    name = node["machine"] + "+" * node.get("restarts", 0)
    return hashlib.shake_128(name.encode()).digest(NODE_ID_BYTES)


def _heads(restarts: int) -> list[Plain]:
    """A store that outlives the head marks its former nodes dead."""
    former = [{**HEAD_NODE, "health": "dead", "restarts": each} for each in range(restarts)]
    return [*former, {**HEAD_NODE, "restarts": restarts}]


def floats(amounts: dict[str, int]) -> dict[str, float]:
    return {name: amount / UNIT for name, amount in sorted(amounts.items())}


def _status(node: Plain) -> str:
    if node["health"] != "alive":
        return str(node["health"]).upper()
    return "RUNNING" if node["idle_ms"] is None else "IDLE"


def _node_state(node: Plain) -> Plain:
    state = {
        "node_id": _node_id(node),
        "instance_id": node["machine"],
        "node_ip_address": node["machine"],
        "ray_node_type_name": node["group"],
        "status": _status(node),
    }
    if node["health"] != "dead":
        state["total_resources"] = floats(node["total"])
        state["available_resources"] = floats(node["free"])
        state["idle_duration_ms"] = node["idle_ms"] or 0
        if node["labels"]:
            state["labels"] = node["labels"]
    return state


def _label_constraint(key: str, condition: str) -> Plain:
    negated, listed, single = CONDITION.findall(condition)[0]
    return {
        "label_key": key,
        "operator": "LABEL_OPERATOR_NOT_IN" if negated else "LABEL_OPERATOR_IN",
        "label_values": [value.strip() for value in listed.split(",")] if listed else [single],
    }


def _request(work: Plain) -> Plain:
    request: Plain = {"resources_bundle": floats(work["resources"])}
    if work["selector"]:
        request["label_selectors"] = [
            {"label_constraints": [_label_constraint(*pair) for pair in sorted(selector.items())]}
            for selector in (work["selector"], work["fallback"])
            if selector
        ]
    return request


def _counted(work: Plain) -> Plain:
    return {"request": _request(work), "count": work["count"]}


def _job(namespace: str, end_ms: int | None) -> Any:
    config = SimpleNamespace(ray_namespace=namespace)
    return SimpleNamespace(config=config, is_dead=end_ms is not None, end_time=end_ms or 0)


class ControlStore:
    def __init__(self, messages: Any, calls: Calls | None = None) -> None:
        self._messages = messages
        self._calls = calls or Calls()
        self.drains: list[Plain] = []
        self.reset()

    def reset(self) -> None:
        self._has_work = False
        self._job_ends_ms: list[int] = []

    def show(self, view: Plain) -> None:
        nodes = [*_heads(view.get("head_restarts", 0)), *view["nodes"]]
        nodes.sort(key=lambda node: node["health"] == "dead")
        gangs = [work for work in view["waiting"] if work["gang"]]
        held = [{"resource_requests": list(map(_counted, view["held"]))}] if view["held"] else []
        state = self._messages.ClusterResourceState(
            node_states=[_node_state(node) for node in nodes],
            pending_resource_requests=[_counted(w) for w in view["waiting"] if not w["gang"]],
            pending_gang_resource_requests=[self._gang(*each) for each in enumerate(gangs)],
            cluster_resource_constraints=held,
        )
        if "outside node" in view["config"].get("options", ()):
            # As after `ray start --address` on a machine that is no pod of the cluster.
            state.node_states.add(node_id=_node_id({"machine": "outside"}), status="RUNNING")
        self._complete(state, view)
        reply = self._messages.GetClusterResourceStateReply(cluster_resource_state=state)
        self._state: bytes = reply.SerializeToString()
        self._nodes = {_node_id(node): node for node in nodes}
        self._refuses = view["drains_refused"]
        self.drains = []
        is_busy = any(n["health"] != "dead" and n["idle_ms"] is None for n in view["nodes"])
        had_work, self._has_work = self._has_work, bool(is_busy or view["waiting"] or held)
        if had_work and not self._has_work:
            self._job_ends_ms.append(EPOCH_NS // 10**6 + view["now_ms"])

    def get_all_job_info(self, **options: Any) -> dict[int, Any]:
        """There is one driver for as long as there is work."""
        ends_ms = [*self._job_ends_ms, *[None] * self._has_work]
        return dict(enumerate([_job(DASHBOARD, None), *(_job("user", end) for end in ends_ms)]))

    def get_cluster_resource_state(self, *arguments: Any, **options: Any) -> bytes:
        with self._calls.making("cluster"):
            return self._state

    def drain_node(self, node_id: str, **options: Any) -> tuple[bool, str]:
        node = self._nodes[bytes.fromhex(node_id)]
        self._drain([node], forced=False)
        busy = node["health"] == "alive" and node["idle_ms"] is None
        return (False, "the node is no longer idle") if self._refuses or busy else (True, "")

    def drain_nodes(self, node_ids: list[bytes], **options: Any) -> list[bytes]:
        self._drain(
            [self._nodes[one] for one in sorted(node_ids) if one in self._nodes], forced=True
        )
        return [] if self._refuses else node_ids

    def _drain(self, nodes: list[Plain], *, forced: bool) -> None:
        # To drain a dead node does nothing to a later node of the same machine.
        machines = [node["machine"] for node in nodes if node["health"] != "dead"]
        with self._calls.making("drain"):
            self.drains += [{"machine": machine, "forced": forced} for machine in machines]

    def _complete(self, state: Any, view: Plain) -> None:
        """Adds what only another reader of the state needs."""

    def _gang(self, number: int, work: Plain) -> Plain:
        shapes = [work, *({**work, **other} for other in work.get("others", ()))]
        requests = [_request(shape) for shape in shapes for _ in range(shape["count"])]
        rule = {"STRICT_PACK": "affinity", "STRICT_SPREAD": "anti_affinity"}.get(work["gang"])
        for request in requests if rule else ():
            request["placement_constraints"] = [{rule: {"label_name": f"_PG_{number}"}}]
        gang: Plain = {"requests": requests}
        if hasattr(self._messages, "BundleSelector"):
            gang["bundle_selectors"] = [{"resource_requests": gang["requests"]}]
        return gang
