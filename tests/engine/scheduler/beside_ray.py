"""Runs under Ray's interpreter. Usage: python beside_ray.py CHECK..."""

import logging
import sys
from collections import Counter
from types import SimpleNamespace
from unittest.mock import patch

from attrs import evolve
from problems import problem
from ray.autoscaler.v2 import autoscaler
from ray.autoscaler.v2.event_logger import AutoscalerEventLogger
from ray.autoscaler.v2.scheduler import IResourceScheduler, ResourceDemandScheduler
from ray.core.generated.instance_manager_pb2 import Instance, TerminationRequest

from benchmarks._scheduling_requests import HEAD, ray_request
from schedref.engine import Demand, Gang, NodeType, Worker
from schedref.engine.ray.scheduler import Scheduler, install
from schedref.engine.scheduler._cluster import Cluster

INPUTS = 1000
HEAD_NODE = Worker("head", HEAD, {"CPU": 0})


class Lines(logging.Handler):
    def __init__(self, logger):
        super().__init__()
        self.lines = []
        logger.setLevel(logging.INFO)
        logger.propagate = False
        logger.addHandler(self)

    def emit(self, record):
        self.lines.append(record.getMessage())


OUR_LOG = Lines(logging.getLogger("ray.autoscaler.schedref"))


def fallbacks():
    return sum("Ray's own scheduler" in line for line in OUR_LOG.lines)


def decisions(reply):
    return {
        "launch": {one.instance_type: one.count for one in reply.to_launch},
        "stop": {
            one.instance_id: (one.cause, one.instance_status, one.ray_node_id, one.idle_duration_ms)
            for one in reply.to_terminate
        },
        "tasks": Counter(
            one.SerializeToString(deterministic=True) for one in reply.infeasible_resource_requests
        ),
        "gangs": [gang.details for gang in reply.infeasible_gang_resource_requests],
        "held": len(reply.infeasible_cluster_resource_constraints),
        "resources": dict(reply.cluster_resources),
    }


def both(request):
    return [decisions(kind().schedule(request)) for kind in (Scheduler, ResourceDemandScheduler)]


def in_twentieths(settings, call):
    """The same problem in whole numbers, which floats add up exactly."""

    def scaled(resources):
        return resources and {name: round(amount * 20) for name, amount in resources.items()}

    def each(values):
        return [evolve(one, resources=scaled(one.resources)) for one in values]

    return ray_request(
        **{**settings, "node_types": each(settings["node_types"])},
        workers=[evolve(w, total=scaled(w.total), free=scaled(w.free)) for w in call["workers"]],
        tasks=each(call["tasks"]),
        gangs=[evolve(gang, bundles=each(gang.bundles)) for gang in call["gangs"]],
        held=each(call["held"]),
    )


def keeps_minimums(settings, call, plan):
    size = Counter(worker.type for worker in call["workers"] if worker.id not in plan["stop"])
    size.update(plan["launch"])
    return all(size[kind.name] >= kind.min_workers for kind in settings["node_types"])


def keeps_more_for_held_capacity(call, ours, rays):
    """The plans are the same, but that above a maximum ours spares some of Ray's idle nodes."""
    idle = {name for name, (cause, *_) in rays["stop"].items() if cause == TerminationRequest.IDLE}
    spared = rays["stop"].keys() - ours["stop"].keys()
    rest = ("launch", "tasks", "gangs", "held")
    return (
        call["held"]
        and len(ours["stop"]) < len(rays["stop"]) > len(idle)
        and spared <= idle
        and all(ours[part] == rays[part] for part in rest)
    )


def with_one_try_for_a_gang(request):
    """If as many types fit every bundle, a second try would have the first's order."""
    with patch.object(Cluster, "_types_large_enough", return_value=0):
        return both(request)


def agreement():
    """Every difference is one of the first four kinds that docs/engine/scheduler.md lists."""
    outcomes = Counter()
    for seed in range(INPUTS):
        settings, call = problem(seed)
        whole, rays = both(ray_request(**settings, **call))
        ours, _ = with_one_try_for_a_gang(ray_request(**settings, **call))
        assert all(keeps_minimums(settings, call, plan) for plan in (whole, ours)), seed
        if whole != ours:
            assert set(ours["gangs"]) - set(whole["gangs"]), seed
            outcomes["Ray gives up on a gang that fits"] += 1
        if ours == rays:
            outcomes["equal"] += 1
        elif not keeps_minimums(settings, call, rays):
            assert settings["max_workers"] is not None, seed
            outcomes["Ray goes below a minimum"] += 1
        elif keeps_more_for_held_capacity(call, ours, rays):
            outcomes["Ray holds capacity on a node that goes"] += 1
        else:
            exact_ours, exact_rays = with_one_try_for_a_gang(in_twentieths(settings, call))
            assert exact_ours == exact_rays, (seed, exact_ours, exact_rays)
            assert (ours["launch"], ours["stop"]) == (exact_rays["launch"], exact_rays["stop"]), (
                seed
            )
            outcomes["Ray's floats lose room"] += 1
    print(dict(outcomes))
    assert outcomes["equal"] >= 0.8 * INPUTS and len(outcomes) == 5 and not fallbacks()


def small_request(**call):
    call["workers"] = [HEAD_NODE, *call.get("workers", [])]
    types = [NodeType("a", {"CPU": 2}, 0, 3), NodeType("b", {"CPU": 2}, 0, 3)]
    return ray_request(types, idle_timeout_s=60, **call)


def events():
    request = small_request(
        workers=[Worker("old", "b", {"CPU": 0.5}, idle_s=61)],
        tasks=[Demand({"CPU": 1}, 2), Demand({"GPU": 1}, 5, {"zone": "x"})],
        gangs=[Gang([Demand({"CPU": 2}, 2)], "STRICT_PACK")],
        held=[Demand({"CPU": 9})],
    )
    written = []
    for kind in (Scheduler, ResourceDemandScheduler):
        logger = logging.getLogger(f"events.{kind.__name__}")
        written.append(Lines(logger).lines)
        kind(AutoscalerEventLogger(logger)).schedule(request)
    assert written[0] == written[1] and "Adding 1 node(s) of type a." in written[0], written
    assert len(written[0]) == 6, written

    # An event logger that raises does not cost the round.
    assert Scheduler(object()).schedule(request).to_launch


def unsupported_requests():
    for field, value in [
        ("pending_idle_timeout_s", 0),
        ("ippr_specs", SimpleNamespace(groups={"other": None})),
    ]:
        request = small_request(tasks=[Demand({"CPU": 1})])
        setattr(request, field, value)
        yield request
    request = small_request(tasks=[Demand({"CPU": 1}, 1, {"zone": "!a"})])
    conditions = request.resource_requests[0].request.label_selectors[0].label_constraints
    conditions.add().CopyFrom(conditions[0])
    yield request


def fallback():
    for request in unsupported_requests():
        scheduler, expected = Scheduler(), decisions(ResourceDemandScheduler().schedule(request))
        OUR_LOG.lines.clear()
        for _ in range(3):
            assert decisions(scheduler.schedule(request)) == expected and expected["launch"]
        assert (fallbacks(), scheduler.fallbacks) == (1, 3), OUR_LOG.lines
        scheduler.schedule(small_request())
        scheduler.schedule(request)
        assert fallbacks() == 2, OUR_LOG.lines


def availability():
    """A type whose launches have timed out loses ties, as in Ray."""
    for field in ("recoverable_resource_availabilities", "cloud_resource_availabilities"):
        request = small_request(tasks=[Demand({"CPU": 2}, 2)])
        setattr(request, field, {"a": 0.5})
        ours, rays = both(request)
        assert ours == rays and ours["launch"] == {"b": 2}


def head_among_workers():
    request = small_request(tasks=[Demand({"CPU": 2}, 9)])
    request.current_instances[0].im_instance.instance_type = "a"
    ours, rays = both(request)
    assert ours == rays and ours["launch"] == {"a": 2, "b": 3}


def no_aborted_round():
    request = small_request(workers=[Worker("left", "removed", {"CPU": 2}, idle_s=99)])
    assert not Scheduler().schedule(request).to_terminate

    request = small_request(workers=[Worker(str(number), "a") for number in range(5)])
    request.current_instances[1].im_instance.status = Instance.REQUESTED
    assert [one.instance_id for one in Scheduler().schedule(request).to_terminate] == ["1"]


def even_splits():
    for whole in (1, 2, 4, 8):
        for ways in range(2, 33):
            types, shares = (
                [NodeType("a", {"GPU": whole}, 0, 9)],
                Demand({"GPU": whole / ways}, ways),
            )
            for call in ({"gangs": [Gang([shares], "STRICT_PACK")]}, {"tasks": [shares]}):
                reply = Scheduler().schedule(ray_request(types, workers=[HEAD_NODE], **call))
                assert decisions(reply)["launch"] == {"a": 1}, (whole, ways)
    idle = [Worker(str(number), "a", {"GPU": 1}, idle_s=99) for number in range(10)]
    types, sixths = [NodeType("a", {"GPU": 1}, 0, 10)], [Demand({"GPU": 1 / 6}, 60)]
    ours, rays = both(ray_request(types, None, 60, [HEAD_NODE, *idle], held=sixths))
    assert ours == rays and not ours["stop"]


def leaving_nodes():
    def decide(low, high, *statuses):
        idle = [Worker(str(at), "a", {"CPU": 1}, idle_s=99) for at in range(len(statuses))]
        request = ray_request([NodeType("a", {"CPU": 1}, low, high)], None, 60, [HEAD_NODE, *idle])
        for instance, status in zip(request.current_instances[1:], statuses, strict=True):
            instance.im_instance.status = status
        plan = decisions(Scheduler().schedule(request))
        return plan["launch"], set(plan["stop"])

    leaving = Instance.RAY_STOP_REQUESTED
    assert decide(1, 9, leaving, Instance.RAY_RUNNING) == ({}, set())
    assert decide(1, 9, leaving) == ({"a": 1}, set())
    assert decide(1, 1, leaving) == ({}, set())
    assert decide(0, 1, Instance.ALLOCATED, leaving) == ({}, set())


def launch_config_check():
    hashes = {"old": "1", "new": "2", "unknown": ""}
    request = small_request(workers=[Worker(name, "a", {"CPU": 2}) for name in hashes])
    request.disable_launch_config_check = False
    request.node_type_configs["a"].launch_config_hash = "2"
    for record in (instance.im_instance for instance in request.current_instances[1:]):
        record.launch_config_hash = hashes[record.instance_id]
    ours, rays = both(request)
    assert (set(ours["stop"]), set(rays["stop"])) == ({"old"}, {"old", "unknown"})
    assert ours["stop"]["old"] == rays["stop"]["old"] and not fallbacks()


def oversubscribed_node():
    request = small_request(workers=[Worker("w", "a", {"CPU": 2})], tasks=[Demand({"CPU": 1})])
    request.current_instances[1].ray_node.available_resources["CPU"] = -1
    ours, rays = both(request)
    assert ours == rays and ours["launch"] and not fallbacks()


def installation():
    install()
    assert isinstance(autoscaler.ResourceDemandScheduler(None), IResourceScheduler)
    assert autoscaler.ResourceDemandScheduler is Scheduler


if __name__ == "__main__":
    logging.getLogger("ray").setLevel(logging.ERROR)
    for name in sys.argv[1:]:
        globals()[name]()
