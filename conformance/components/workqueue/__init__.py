"""The `workqueue` component."""

from schedref.conformance import staged
from schedref.conformance.harness.workqueue import QueueWorld

COMPONENT = staged.component(
    "workqueue",
    "Any queue: items go in, and come out in the order that it declares.",
    QueueWorld,
    {
        "stdlib-queue": "stdlib:PriorityQueue",
        "asyncio-queue": "stdlib:AsyncioQueue",
        "dask-heapset": "dask:Heap",
        "queuelib": "queuelib:RoundRobin",
        "boltons": "boltons:PriorityQueue",
    },
)
