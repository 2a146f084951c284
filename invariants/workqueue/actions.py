"""What may be done to a queue next."""

from string import ascii_uppercase

from schedref.invariants.actions import Actions, action
from schedref.invariants.workqueue.ledger import WorkQueueLedger
from schedref.model.workqueue.messages import Flood, Peek, Pop, Push, Remove, Size, Wait

NAMES = (*ascii_uppercase, *(f"item{number}" for number in range(1, 41)))


class WorkQueueActions(Actions[WorkQueueLedger]):
    counted = "items"

    @action(weight=6, always=True)
    def push(self) -> Push:
        """It takes the first free name, so items that have left come back."""
        taken = {each.item for each in self.ledger.items}
        self.draw.assume(self.has_room(len(taken)) and len(taken) < len(NAMES))
        return self.fill(Push, item=next(name for name in NAMES if name not in taken))

    @action(weight=4, always=True)
    def pop(self) -> Pop:
        return Pop()

    @action(weight=2)
    def peek(self) -> Peek:
        return self.fill(Peek)

    @action(weight=3)
    def remove(self) -> Remove:
        item = self.draw.choice("item", [each.item for each in self.ledger.waiting])
        return self.fill(Remove, item=item)

    @action()
    def size(self) -> Size:
        return self.fill(Size)

    @action(weight=2, topic="deadlines", always=True)
    def wait(self) -> Wait:
        return self.fill(Wait)

    @action(topic="floods")
    def flood(self) -> Flood:
        self.draw.assume(not self.ledger.items)
        return self.fill(Flood)
