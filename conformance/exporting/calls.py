"""The replay for a queue or a balancer. It runs under the target's Python."""

import copy
from typing import Any

from schedref.conformance.exporting.replay import Replay


class CallReplay(Replay):
    """`before` and `after` are the world on either side of the last step, by the replies."""

    world_class: Any

    def reset(self, /, **config: Any) -> None:
        super().reset(**config)
        self.after = self.world_class(config, lambda *_, **__: self.replies[-1])

    def step(self, /, **command: Any) -> None:
        self.before = copy.deepcopy(self.after)
        super().step(**command)
        # These leave the world as they found it.
        if command["type"] not in ("flood", "burst"):
            self.after.step(command)
