"""Dynamo's reading of its policy file.

Building a router's configuration accepts or refuses the file. Questions go to a selection service
that runs with it, whose log tells the classes of each new queue and the class of each request.
"""

import importlib
import re
import tempfile
from pathlib import Path
from typing import Any

from schedref.conformance.adapters.dynamo import service
from schedref.conformance.errors import CannotJudge

Plain = dict[str, Any]

COUNT_MAX = 2**53 - 1
LINE_ENDS = {"lf": "\n", "crlf": "\r\n", "cr": "\r"}
# The log in JSON turns a class named 1.50 into the number 1.5.
PLAIN_LOG = {"DYN_LOGGING_JSONL": "0", "DYN_LOG": "error,dynamo_kv_router::scheduling::queue=trace"}


class DynamoPolicy:
    features = ()

    def __init__(self) -> None:
        self.name = service.release_name()
        service.isolate()
        self._main = service.load(**PLAIN_LOG)
        self._router_config = importlib.import_module("dynamo._core").KvRouterConfig
        self._service: service.Service | None = None

    def reset(self, config: Plain) -> None:
        self.close()
        self._policy: bytes | None = None
        self._settings = {"DYN_ROUTER_QUEUE_POLICY": config["fallback_policy"]}
        if (busy := config["fallback_busy_millionths"]) is not None:
            self._settings["DYN_ROUTER_QUEUE_THRESHOLD"] = str(busy / 10**6)

    def step(self, command: Plain) -> Plain:
        if command["type"] == "load":
            return self._load(command)
        with service.one_step(self.close) as self._deadline:
            return self._answer(command)

    def close(self) -> None:
        if self._service:
            self._service.close()
        self._service = None
        self._classes: dict[str | None, list[Plain]] = {}

    def _load(self, command: Plain) -> Plain:
        self.close()
        self._policy = None
        text = "".join(line + LINE_ENDS[command["line_end"]] for line in command["lines"] or ())
        content = (text + " " * command["trailing_spaces"]).encode(command["encoding"], "replace")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "policy.yaml")
            if command["lines"] is not None:
                path.write_bytes(content)
            try:
                self._router_config(router_policy_config=str(path))
            except ValueError:
                return {"type": "refused"}
        self._policy = content
        return {"type": "accepted"}

    def _answer(self, command: Plain) -> Plain:
        model = command["model"]
        about = {} if model is None else {"model_name": model}
        if model not in self._classes:
            # A model gets its queue with its first worker.
            worker: Plain = {"worker_id": len(self._classes), "max_num_batched_tokens": 1000}
            worker |= service.WORKER
            logged = self._post("/workers", about | worker, "Router policy class configured")
            self._classes[model] = [_reported(fields) for fields in logged]
        if command["type"] == "describe":
            return {"type": "classes", "classes": self._classes[model]}
        request: Plain = {
            "isl_tokens": command["uncached_tokens"],
            "block_hashes": [],
            "sequence_hashes": [],
        }
        named = command["requested"]
        headers = {} if named is None else {"x-dynamo-meta-policy-class": named}
        logged = self._post("/select", about | request, "ordering request", **headers)
        return {"type": "chosen", "name": logged[0]["policy_class"]}

    def _post(self, path: str, body: Plain, message: str, **headers: str) -> list[dict[str, str]]:
        """The fields of each line with this message that the call logs."""
        self._service = self._service or service.Service(self._main, self._policy, self._settings)
        self._service.call("POST", path, body, self._deadline, **headers)
        lines = [re.sub(r"\x1b\[\d+m", "", line) for line in self._service.new_lines()]
        fields = [re.findall(r'(\w+)="?([^\s"]*)', line) for line in lines if message in line]
        if not fields:
            raise CannotJudge(f"Dynamo's log has no line {message!r} after POST {path}")
        return list(map(dict, fields))


def _reported(fields: dict[str, str]) -> Plain:
    def number(key: str, scale: int = 1) -> int | None:
        text = fields[key].removeprefix("Some(").removesuffix(")")
        return None if text == "None" else round(min(float(text) * scale, COUNT_MAX))

    return {
        "name": fields["policy_class"],
        "quantum": number("quantum"),
        "policy": fields["queue_policy"],
        "busy_tokens": number("prefill_busy_threshold"),
        "busy_millionths": number("prefill_busy_threshold_frac", 10**6),
    }
