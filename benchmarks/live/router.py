"""`DrainingRouter` beside Serve's default router, one after the other on one cluster.

Three replicas take four requests each. Eight callers in one process send instant requests for 4 s,
after 1 s of warming up. Then a replica is killed, and they send requests of 50 ms for 10 s.
"""

from ray.serve.config import RequestRouterConfig

from benchmarks.live._running import report_rate
from benchmarks.live._serve import AFTER_A_KILL, INSTANT, rates, serving

ROUTER = RequestRouterConfig(request_router_class="schedref.engine.ray.router:DrainingRouter")

with serving():
    stock, ours = rates("stock"), rates("ours", request_router_config=ROUTER)
report_rate(INSTANT, ours.instant, stock.instant)
report_rate(AFTER_A_KILL, ours.after_a_kill, stock.after_a_kill)
