"""A trace of the scaling delay as a test of Ray Serve."""

from schedref.conformance import registry
from schedref.conformance.exporting import source
from schedref.conformance.exporting.ray_source import RaySource
from schedref.conformance.formats.trace import Trace
from schedref.conformance.running.open import TargetSpec


def export(trace: Trace, spec: TargetSpec) -> str:
    component, ray = registry.component("delay"), RaySource(spec)
    events = source.events(component, trace)
    steps, now_ms = [], 0
    for event in events:
        now_ms += event.command.after_ms
        current, desired = event.before.replicas, event.command.replicas
        arguments = {"at_s": source.seconds(now_ms), "current": current, "desired": desired}
        if takes_ms := event.command.takes_ms:
            now_ms += takes_ms
            arguments["ends_s"] = source.seconds(now_ms)
        steps.append(str(source.call("decide", **arguments)))
    steps[-1] = f"replicas = {steps[-1]}"
    in_range = f"{min(current, desired)} <= replicas <= {max(current, desired)}"
    conditions = {
        "never-early": f"replicas == {current}",
        "granted-on-time": f"replicas != {current}",
        "follows-the-wish": in_range,
        "stops-at-one": "replicas >= 1",
        "responds": in_range,
    }
    condition = conditions.get(source.broken_law(trace)[0])
    check = f"assert {condition or f'replicas == {source.model_reply(component, trace).replicas}'}"
    is_bare = "fastapi" in ray.missing
    return source.pytest_file(
        component, trace, steps, [check], config=trace.config, is_bare=is_bare
    )
