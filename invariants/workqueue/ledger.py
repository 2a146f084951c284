"""What an observer knows about a queue."""

from typing import Self

from schedref.model.immutable import evolve, frozen
from schedref.model.workqueue import messages as say
from schedref.model.workqueue.messages import Command, Config, Push, Reply


@frozen
class WorkQueueLedger:
    config: Config
    shares_by_cost: bool
    # Oldest first. An item past its deadline may still be inside, until a pop finds nothing.
    items: tuple[Push, ...] = ()
    # What `peek` gave, if nothing has changed since.
    peeked: Reply | None = None
    # After a flood that was cut short, nobody knows what waits.
    has_lost_track: bool = False

    @classmethod
    def open(cls, config: Config, features: frozenset[str]) -> Self:
        return cls(config, "by-cost" in features)

    @property
    def waiting(self) -> list[Push]:
        return [each for each in self.items if each.is_live]

    def find(self, item: str | None) -> Push | None:
        return next((each for each in self.items if each.item == item), None)

    def record(self, command: Command, reply: Reply) -> Self:
        items = self.items
        match command:
            case say.Peek():
                return evolve(self, peeked=reply)
            case say.Size():
                return self
            case Push() if not (reply.refused or self.find(command.item)):
                items = (*items, command)
            case say.Pop() if reply.item is None:
                items = tuple(self.waiting)
            case say.Pop():
                items = tuple(each for each in items if each.item != reply.item)
            case say.Remove():
                items = tuple(one for one in items if one.item != command.item or not one.is_live)
            case say.Wait():
                items = tuple(each.later(command.ms) for each in items)
        has_lost_track = self.has_lost_track or reply.is_cut_short
        return evolve(self, items=items, peeked=None, has_lost_track=has_lost_track)
