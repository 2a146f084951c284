"""What an observer knows about a load balancer."""

from typing import Self

from schedref.model.balancer import messages as say
from schedref.model.balancer.messages import Command, Config, Reply
from schedref.model.immutable import evolve, frozen
from schedref.model.values import EMPTY, Map


@frozen
class BalancerLedger:
    config: Config
    members: frozenset[str]
    # The member of each request.
    flights: Map[str, str] = EMPTY
    # Those that left with requests in flight, and still have some. Their load may be forgotten.
    forgettable: frozenset[str] = frozenset()
    # Those that were marked dead, and not alive since.
    marked: frozenset[str] = frozenset()
    # Of those, the ones marked since the last list of members, which may revive the others.
    dead: frozenset[str] = frozenset()

    @classmethod
    def open(cls, config: Config, features: frozenset[str]) -> Self:
        return cls(config, frozenset(config.members))

    @property
    def live(self) -> list[str]:
        return sorted(self.members - self.marked)

    def load(self, member: str) -> int:
        return sum(each == member for each in self.flights.values())

    def load_at_least(self, member: str) -> int:
        """The least that the balancer may believe."""
        return 0 if member in self.forgettable else self.load(member)

    def weight(self, member: str) -> int:
        return self.config.weights.get(member, 1)

    def is_lighter(self, one: str, other: str) -> bool:
        """For its weight, both before and after one more request: balancers go by either."""
        low, high = self.load(one), self.load_at_least(other)
        return all(
            (low + more) * self.weight(other) < (high + more) * self.weight(one) for more in (0, 1)
        )

    def record(self, command: Command, reply: Reply) -> Self:
        match command:
            case say.Members() if command.names:
                members = frozenset[str](command.names)
                forgettable = self.forgettable | (set(self.flights.values()) - members)
                return evolve(self, members=members, forgettable=forgettable, dead=frozenset())
            case say.Send() if reply.member in self.members and reply.member:
                return evolve(self, flights=self.flights.set(command.request, reply.member))
            case say.End():
                flights = self.flights.without(command.request)
                forgettable = self.forgettable.intersection(flights.values())
                return evolve(self, flights=flights, forgettable=forgettable)
            case say.MarkDead(member) if member in self.live:
                return evolve(self, marked=self.marked | {member}, dead=self.dead | {member})
            case say.MarkAlive(member) if member in self.members:
                return evolve(self, marked=self.marked - {member}, dead=self.dead - {member})
        return self
