"""Puts together a component that users reach through a `Queue`, a `Balancer` or a `Scaler`."""

from collections.abc import Mapping
from functools import partial
from importlib import import_module
from typing import Any

from schedref.conformance import built_in
from schedref.conformance.component import Component, Messages, Stage
from schedref.conformance.formats import codec
from schedref.conformance.harness.calls import World
from schedref.conformance.harness.described import Plain
from schedref.conformance.target import Target
from schedref.conformance.wire.bridge import AdapterTarget
from schedref.conformance.wire.host import adapted
from schedref.invariants.fields import needs
from schedref.model.described import REFERENCE_CHOICES, WHOLE_STEPS

BUDGET_SECONDS = 3


def component(
    name: str, summary: str, world: type[World], engine: type, ready_made: Mapping[str, str]
) -> Component:
    """`ready_made` has the `module:attribute` of each named target, within its own folder."""
    model = import_module(f"schedref.model.{name}.messages")
    calls = getattr(model, "Call", model.Command), getattr(model, "Answer", model.Reply)
    wire = Messages(model.Config, *calls)
    return built_in.component(
        name,
        summary,
        engine=lambda: AdapterTarget(adapted(engine()), wire),
        adapters={
            target: f"schedref.conformance.adapters.{name}.{place}"
            for target, place in ready_made.items()
        },
        stage=Stage(wire, partial(_InTheWorld, world, wire), lambda machine: machine),
        reference_needs=frozenset({REFERENCE_CHOICES}),
        budget_seconds=BUDGET_SECONDS,
    )


class _InTheWorld(Target):
    """Plays the world for a target that answers only single calls."""

    def __init__(self, world: type[World], messages: Messages, actor: Target) -> None:
        self._make_world, self._messages, self._actor = world, messages, actor
        self.name, self.features = actor.name, actor.features

    def reset(self, config: Any) -> None:
        self._actor.reset(config)
        if WHOLE_STEPS not in self.features:
            self._world = self._make_world(codec.encode(config, self._messages.config), self._call)

    def step(self, command: Any) -> Any:
        if WHOLE_STEPS in self.features:
            return self._actor.step(command)
        reply = self._world.step(codec.encode(command, self._messages.command))
        return codec.decode(reply, self._messages.reply)

    def _call(self, type: str, **fields: Any) -> Plain:
        call = codec.decode({"type": type, **fields}, self._messages.command)
        if not self.features.issuperset(needs(call)):
            return {}
        answer: Plain = codec.encode(self._actor.step(call), self._messages.reply)
        return answer

    def close(self) -> None:
        self._actor.close()
