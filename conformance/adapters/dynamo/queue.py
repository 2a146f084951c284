"""Dynamo's policy queue, through its selection service.

A request is an open call that is answered when it is dispatched. The order within one step comes
from the service's log. Dynamo's names for classes, requests and workers are ours, numbered.
"""

import http.client
import json
import select
from typing import Any

from schedref.conformance.adapters.dynamo import service
from schedref.conformance.errors import CannotJudge

Plain = dict[str, Any]

# The service keeps every model that it has seen, and each step reads the loads of them all.
CASES_PER_SERVICE = 100
LIMIT_KINDS = {"raw_isl_tokens": "raw_tokens"}


def policy_file(classes: list[Plain]) -> str:
    """Dynamo wants a family, which the first class makes up alone."""
    entries = [
        {
            "name": f"class{place}",
            "quantum": each["quantum"],
            "queue_policy": each["policy"],
            "prefill_busy_threshold": each["busy_tokens"],
            "prefill_busy_threshold_frac": each["busy_quarters"] and each["busy_quarters"] / 4,
            "request_queue_limit_per_worker": each["request_limit"],
            "raw_isl_token_queue_limit_per_worker": each["raw_token_limit"],
            "cached_token_queue_limit_per_worker": each["cached_token_limit"],
        }
        for place, each in enumerate(classes)
    ]
    entries[0].update(policy_family="family", cache_bucket="all")
    buckets = [{"min_tokens": 0, "bucket": "all"}]
    profile = {"default_policy_family": "family", "uncached_isl_buckets": buckets}
    return json.dumps({**profile, "policy_classes": entries})


class DynamoQueue:
    features = ("host",)

    def __init__(self) -> None:
        self.name = service.release_name()
        service.isolate()
        self._main = service.load()
        self._started: service.Service | None = None
        self._cases = self._requests = 0
        # By request: its selection id, and its open call or its worker.
        self._waiting: dict[str, tuple[str, http.client.HTTPConnection]] = {}
        self._running: dict[str, tuple[str, int]] = {}

    def reset(self, config: Plain) -> None:
        policy = policy_file(config["classes"]).encode()
        self._cases += 1
        if self._started and (self._started.policy != policy or self._cases > CASES_PER_SERVICE):
            self.close()
        self._hang_up()
        if self._started is None:
            self._started, self._cases = service.Service(self._main, policy), 1
        self._service = self._started
        # Each model has a queue of its own.
        self._model = f"model{self._cases}"
        self._classes = {each["name"]: f"class{at}" for at, each in enumerate(config["classes"])}
        self._classes[config["classes"][0]["name"]] = "family"
        self._workers: set[int] = set()
        for worker in range(1, config["workers"] + 1):
            self.step({"type": "join", "worker": worker, "batch_tokens": config["batch_tokens"]})

    def step(self, command: Plain) -> Plain:
        self._reply: Plain = {"served": [], "failed": [], "removed": []}
        with service.one_step(self.close) as self._deadline:
            self._apply(command)
            self._settle()
        return self._reply

    def close(self) -> None:
        if self._started:
            self._started.close()
            self._started = None
        self._hang_up()

    def _hang_up(self) -> None:
        for _, connection in self._waiting.values():
            connection.close()
        self._waiting, self._running = {}, {}

    def _apply(self, command: Plain) -> None:
        match command:
            case {"type": "submit"}:
                self._submit(command)
            case {"type": "cancel", "request": name} if name in self._waiting:
                # `_settle` waits until the service counts one request less.
                self._waiting.pop(name)[1].close()
                self._reply["removed"] = [name]
            case {"type": "finish", "request": name}:
                oldest = next(iter(self._running), "")
                if booking := self._running.pop(oldest if name is None else name, None):
                    self._call("DELETE", f"/reservations/{booking[0]}")
            case {"type": "join", "worker": worker} if worker not in self._workers:
                self._workers.add(worker)
                body = {"worker_id": self._id(worker), "model_name": self._model, **service.WORKER}
                body["max_num_batched_tokens"] = command["batch_tokens"]
                self._call("POST", "/workers", body)
            case {"type": "leave", "worker": worker} if worker in self._workers:
                self._workers.remove(worker)
                self._running = {name: at for name, at in self._running.items() if at[1] != worker}
                self._call("DELETE", f"/workers/{self._id(worker)}")
            case {"type": "inspect"}:
                requests, raw_tokens = self._backlog()
                self._reply["view"] = {"requests": requests, "raw_tokens": raw_tokens}

    def _submit(self, command: Plain) -> None:
        name, policy_class = command["request"], self._classes.get(command["policy_class"])
        if policy_class is None or name in self._waiting or name in self._running:
            return
        self._requests += 1
        body = {
            "selection_id": f"request{self._requests}",
            "model_name": self._model,
            "isl_tokens": command["tokens"],
            "block_hashes": [],
            "sequence_hashes": [],
            "strict_priority": command["strict_priority"],
            "priority_jump": command["jump_s"],
        }
        if command["pinned"]:
            body["pinned_worker"] = {"worker_id": self._id(command["pinned"]), "dp_rank": 0}
        if command["allowed"]:
            body["allowed_worker_ids"] = [self._id(worker) for worker in command["allowed"]]
        connection = self._service.connection()
        connection.timeout = service.STEP_SECONDS
        self._waiting[name] = body["selection_id"], connection
        header = {"x-dynamo-meta-policy-class": policy_class}
        service.send(connection, "POST", "/select_and_reserve", body, **header)

    def _id(self, worker: int) -> int:
        """Worker ids are shared by all models."""
        return self._cases * 10_000 + worker

    def _call(self, method: str, path: str, body: Any = None) -> Any:
        return self._service.call(method, path, body, self._deadline)

    def _backlog(self) -> tuple[int, int]:
        for loads in self._call("GET", f"/loads?model_name={self._model}"):
            if loads["model_name"] == self._model:
                return loads["pending_count"], loads["pending_isl_tokens"]
        return 0, 0

    def _settle(self) -> None:
        """Waits until the service holds every call that it has not answered, and is at rest."""
        started: dict[str, tuple[str, int]] = {}

        def is_accounted_for() -> bool:
            self._collect(started)
            return self._backlog()[0] == len(self._waiting)

        # The first wait shows that the step has reached the service; the last, that its answers
        # have reached us.
        for condition in (is_accounted_for, self._service.is_at_rest, is_accounted_for):
            self._service.wait_until(condition, self._deadline)
        order = [event.get("request_id") for event in self._service.events()]
        if len(started) > 1 and not all(selection in order for selection in started):
            raise CannotJudge("Dynamo's log does not tell the order in which it dispatched")
        for selection in sorted(started, key=lambda each: each in order and order.index(each)):
            name, worker = started[selection]
            self._running[name] = selection, worker
            self._reply["served"].append({"request": name, "worker": worker})

    def _collect(self, started: dict[str, tuple[str, int]]) -> None:
        """Reads the answers that have come."""
        calls = select.poll()
        names = {call.sock.fileno(): name for name, (_, call) in self._waiting.items()}
        for descriptor in names:
            calls.register(descriptor, select.POLLIN)
        answered = [names[descriptor] for descriptor, _ in calls.poll(0)]
        for name in answered:
            selection, connection = self._waiting.pop(name)
            status, answer = service.receive(connection)
            connection.close()
            if status == 200:
                started[selection] = name, answer["worker_id"] - self._id(0)
            elif status == 503:
                self._reply["failed"].append(name)
            elif status == 429:
                details = answer["details"]
                kind = LIMIT_KINDS.get(details["limit_kind"], details["limit_kind"])
                figures = {"current": details["current"], "limit": details["limit"]}
                self._reply["refusal"] = {"limit_kind": kind, **figures}
            else:
                raise CannotJudge(f"Dynamo answered a request with {status}: {answer}")
