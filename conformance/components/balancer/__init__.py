"""The `balancer` component."""

from schedref.balancers import Balancer
from schedref.conformance import staged
from schedref.conformance.harness.balancer import BalancerWorld
from schedref.engine import CapacityQueue, Token


class Engine(Balancer):
    """The engine's `CapacityQueue`, described as any user's balancer would be."""

    least_loaded = better_of_two = spreads_ties = has_limit = True

    def create(self) -> CapacityQueue[str]:
        return CapacityQueue()

    def members(self, queue: CapacityQueue[str], names: list[str]) -> None:
        for name in sorted(queue.in_flight().keys() - set(names)):
            queue.unregister(name)
        for name in names:
            queue.register(name, self.limit)

    async def pick(self, queue: CapacityQueue[str]) -> str | None:
        try:
            self.token = await queue.acquire(timeout_s=0)
        except TimeoutError:
            return None
        return self.token.replica

    def started(self, queue: CapacityQueue[str], name: str) -> Token[str]:
        return self.token

    def ended(self, queue: CapacityQueue[str], name: str, token: Token[str]) -> None:
        queue.release(token)

    def load(self, queue: CapacityQueue[str], name: str) -> int:
        return queue.in_flight()[name]


COMPONENT = staged.component(
    "balancer",
    "Any load balancer: it picks a member for each request.",
    BalancerWorld,
    Engine,
    {
        "litellm": "litellm:LeastBusy",
        "elastic-transport": "elastic:RoundRobin",
        "cassandra-driver": "cassandra:RoundRobin",
        "skypilot-balancer": "skypilot:LeastLoad",
    },
)
