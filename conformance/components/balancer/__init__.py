"""The `balancer` component."""

from schedref.conformance import staged
from schedref.conformance.harness.balancer import BalancerWorld

COMPONENT = staged.component(
    "balancer",
    "Any load balancer: it picks a member for each request.",
    BalancerWorld,
    {
        "litellm": "litellm:LeastBusy",
        "elastic-transport": "elastic:RoundRobin",
        "cassandra-driver": "cassandra:RoundRobin",
        "skypilot-balancer": "skypilot:LeastLoad",
    },
)
