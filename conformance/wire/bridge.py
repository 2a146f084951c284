"""Bridges between targets, which use a component's types, and adapters, which use plain JSON."""

import json
from typing import Any

from schedref.conformance.component import Messages
from schedref.conformance.errors import CannotJudge
from schedref.conformance.formats import codec
from schedref.conformance.target import Target
from schedref.conformance.wire.server import Adapter


def _decode(plain: Any, declared: Any, what: str) -> Any:
    try:
        return codec.decode(plain, declared)
    except codec.DecodeError as error:
        raise CannotJudge(f"the {what} does not fit the schema: {error}") from error


class AdapterTarget(Target):
    def __init__(self, adapter: Adapter, messages: Messages) -> None:
        self._adapter = adapter
        self._messages = messages
        self.features = frozenset(getattr(adapter, "features", ()))

    def reset(self, config: Any) -> None:
        self._adapter.reset(codec.encode(config, self._messages.config))

    def step(self, command: Any) -> Any:
        reply = self._adapter.step(codec.encode(command, self._messages.command))
        try:
            # As over the wire, so that an adapter is judged alike in either place.
            reply = json.loads(json.dumps(reply))
        except (TypeError, ValueError) as error:
            raise CannotJudge(f"the adapter's reply is not plain JSON: {error}") from error
        return _decode(reply, self._messages.reply, "adapter's reply")

    def close(self) -> None:
        getattr(self._adapter, "close", lambda: None)()


class TargetAdapter:
    def __init__(self, target: Target, messages: Messages) -> None:
        self._target = target
        self._messages = messages
        self.name = target.name
        self.features = target.features

    def reset(self, config: Any) -> None:
        self._target.reset(_decode(config, self._messages.config, "config"))

    def step(self, command: Any) -> Any:
        reply = self._target.step(_decode(command, self._messages.command, "command"))
        return codec.encode(reply, self._messages.reply)

    def close(self) -> None:
        self._target.close()
