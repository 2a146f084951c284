"""The world as a target, around any autoscaler that speaks in rounds."""

from schedref.conformance.target import Target
from schedref.model.reconciler.commands import Command
from schedref.model.reconciler.machine import WorldReply, ends_in_restart, play
from schedref.model.reconciler.messages import Actions, Config, Round
from schedref.model.reconciler.world import World

# A timed round is large on purpose. If it is slow, that is for the laws on cost to say.
TIMED_TIMEOUT_FACTOR = 12


class InTheWorld(Target):
    def __init__(self, autoscaler: Target) -> None:
        self._autoscaler = autoscaler
        self.name = autoscaler.name
        self.features = autoscaler.features

    def reset(self, config: Config) -> None:
        self._world = World.start(config)
        self._autoscaler.reset(config)

    def step(self, command: Command) -> WorldReply:
        self._world, outcome = play(self._world, command, self._act)
        if ends_in_restart(command, outcome):
            self._autoscaler.reset(self._world.config)
        return outcome

    def close(self) -> None:
        self._autoscaler.close()

    def _act(self, view: Round) -> Actions:
        timeout_seconds = self._autoscaler.timeout_seconds
        if view.timed:
            self._autoscaler.timeout_seconds *= TIMED_TIMEOUT_FACTOR
        try:
            actions: Actions = self._autoscaler.step(view)
        finally:
            self._autoscaler.timeout_seconds = timeout_seconds
        return actions
