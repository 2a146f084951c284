"""Opens a target by the name that a user gives it."""

import os
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from attrs import frozen

from schedref.conformance import registry
from schedref.conformance.component import AnyMachine, Component
from schedref.conformance.errors import CannotJudge, InputError, NotOffered
from schedref.conformance.running.watchdog import Guarded
from schedref.conformance.target import MachineTarget, Target
from schedref.conformance.wire.bridge import AdapterTarget
from schedref.conformance.wire.client import Conversation, Program, WireTarget
from schedref.conformance.wire.host import build_adapter
from schedref.conformance.wire.launch import TARGET_PACKAGE
from schedref.invariants.text import listing

LAUNCHER = Path(__file__).parents[1] / "wire" / "launch.py"
NODE_HOST = Path(__file__).parents[1] / "harness" / "node" / "host.mjs"
# A fixed hash seed makes replay exact. Ray must never look for a cluster.
ADAPTER_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
# Our own adapters are known to answer, however long a busy machine takes to import upstream.
ADAPTER_STARTUP_SECONDS = 120.0


@frozen
class TargetSpec:
    """A target as the command line gives it. A program takes the place of the name."""

    name: str = "engine"
    python: str | None = None
    program: tuple[str, ...] = ()
    # The current folder holds the new version, so a baseline looks there last.
    is_baseline: bool = False

    @property
    def is_ours(self) -> bool:
        """Whether it is the engine, the model, a fault or a variant."""
        return not self.program and (self.name == "engine" or _is_machine(self.name))

    @property
    def is_javascript(self) -> bool:
        return not self.program and self.name.lower().endswith((".mjs", ".cjs", ".js"))

    @property
    def location(self) -> str | None:
        """The `module:attribute` of a user's adapter, given as such or by its entry point."""
        if self.program or self.is_ours or self.is_javascript:
            return None
        return self.name if ":" in self.name else registry.installed_targets().get(self.name)

    def arguments(self) -> list[str]:
        if self.program:
            return ["--", *self.program]
        return ["--target", self.name, *(["--python", self.python] if self.python else [])]

    def replay_command(self, trace: Path) -> str:
        return shlex.join(["schedref", "replay", str(trace), *self.arguments()])


def components_for(spec: TargetSpec, names: Iterable[str]) -> list[Component]:
    """The named components or, if none is named, those that the target might have."""
    names = list(names)
    kind, _, detail = spec.name.partition(":")
    if kind == "fault":
        return registry.components_with_fault(names, detail)
    if spec.is_javascript:
        return registry.components(names or ["pool"])
    if spec.program or names:
        return registry.components(names)
    candidates = registry.components()
    if kind == "variant":
        having = [one for one in candidates if any(v.name == detail for v in one.variants)]
    else:
        having = [one for one in candidates if spec.name in registry.adapters(one)]
    return having or candidates


def refusals(spec: TargetSpec, candidates: Sequence[Component]) -> dict[str, str]:
    """Why the target lacks some of these components. One process answers for all of them."""
    names = [one.name for one in candidates]
    program = program_of(spec, names)
    if program is None or len(names) == 1:
        return {}
    with blaming_the_call(spec), closing(Conversation(program, names)) as conversation:
        return {name: str(why) for name in names if (why := conversation.refusal(name))}


def program_of(spec: TargetSpec, components: Sequence[str]) -> Program | None:
    """The process for a user's program or Python object."""
    if spec.program:
        return Program(spec.program, shlex.join(spec.program))
    if spec.is_javascript:
        return _node_program(spec)
    if spec.location is None:
        return None
    module, _, attribute = spec.location.rpartition(":")
    if module.endswith(".py") or os.sep in module:
        raise InputError(
            f"--target takes a module, not a file: run --target {Path(module).stem}:{attribute} "
            "from its folder, or with that folder on PYTHONPATH"
        )
    if spec.python:
        mode = "--baseline" if spec.is_baseline else "--host"
        arguments = [spec.python, str(LAUNCHER), mode, spec.location]
    else:
        # As with `python -m`, a module in the current folder is found.
        search_path = os.pathsep.join(["", *sys.path])
        host = [sys.executable, "-P", "-m", "schedref.conformance.wire.host"]
        arguments = [*host, spec.location, search_path]
    lent = {} if spec.location == spec.name else _lend_package_of(spec.location)
    return Program(
        [*arguments, *components], spec.name, ADAPTER_ENVIRONMENT | lent, is_our_host=True
    )


def _node_program(spec: TargetSpec) -> Program:
    if spec.python:
        raise InputError(f"--python does not apply to {spec.name}, which Node.js runs")
    if not Path(spec.name).is_file():
        raise InputError(f"no file {spec.name}")
    return Program(["node", str(NODE_HOST), str(Path(spec.name).resolve())], spec.name)


def _lend_package_of(location: str) -> dict[str, str]:
    """A named target's adapter is installed beside us, and what it drives under `--python`."""
    package = location.partition(":")[0].partition(".")[0]
    found = find_spec(package)
    if found is None or found.origin is None:
        return {}
    folder = Path(found.origin).parents[1 if found.submodule_search_locations else 0]
    return {TARGET_PACKAGE: f"{package}={folder}"}


@contextmanager
def blaming_the_call(spec: TargetSpec) -> Iterator[None]:
    """If a Python object or a script does not even load, `--target` names the wrong thing."""
    try:
        yield
    except CannotJudge as error:
        if (spec.location or spec.is_javascript) and not isinstance(error, NotOffered):
            raise InputError(str(error)) from error
        raise


def open_target(component: Component, spec: TargetSpec) -> Target:
    """The target, ready for the component's cases. The caller closes it."""
    if not spec.program and _is_machine(spec.name):
        return _guarded(component, machine_of(component, spec.name), spec.name)
    return on_stage(component, open_actor(component, spec))


def as_spec(target: Any) -> TargetSpec | None:
    """What a test class may give as its target, unless that is a Python object."""
    if isinstance(target, str):
        return TargetSpec(target)
    if isinstance(target, (list, tuple)):
        return TargetSpec(program=tuple(map(str, target)))
    return target if isinstance(target, TargetSpec) else None


def open_given(component: Component, target: Any) -> Target:
    """A name as for `--target`, a program's arguments, or an adapter, its class or its factory."""
    if spec := as_spec(target):
        return open_target(component, spec)
    name = getattr(target, "__name__", type(target).__name__)
    return on_stage(component, from_python(component, target, name))


def on_stage(component: Component, actor: Target) -> Target:
    if component.stage is None:
        return actor
    stage = component.stage.around(actor)
    stage.staged, stage.python = actor, actor.python
    return stage


def open_actor(component: Component, spec: TargetSpec) -> Target:
    """The target without any stage around it: it speaks the component's wire messages."""
    if program := program_of(spec, [component.name]):
        with blaming_the_call(spec):
            return WireTarget(component, program)
    if spec.name == "engine" and component.engine:
        return Guarded(component.engine, spec.name)
    if _is_machine(spec.name):
        machine = machine_of(component, spec.name)
        if component.stage:
            machine = partial(component.stage.actor, machine())
        return _guarded(component, machine, spec.name)
    if location := registry.adapters(component).get(spec.name):
        arguments = [spec.python or sys.executable, str(LAUNCHER), component.name, location]
        environment = ADAPTER_ENVIRONMENT | _lend_package_of(location)
        program = Program(
            arguments, spec.name, environment, ADAPTER_STARTUP_SECONDS, is_our_host=True
        )
        target = WireTarget(component, program)
        target.surrogate = component.stand_ins.get(spec.name)
        return target
    raise _unknown(component, spec.name)


def from_python(component: Component, source: Any, name: str) -> Target:
    """A user's adapter or target in this process. `source` is one, or makes one when called."""
    offered = getattr(source, "component", component.name)
    if offered != component.name:
        raise NotOffered(f"{name} cannot be judged as {component.name}: it offers {offered}")

    def build_target() -> Target:
        built = build_adapter(source, name)
        if not isinstance(built, Target):
            built = AdapterTarget(built, component.wire_messages)
            built.features = component.features_of(built.features)
        target: Target = built
        return target

    return Guarded(build_target, name)


def machine_of(component: Component, name: str) -> Callable[[], AnyMachine]:
    """`model`, `fault:NAME` or `variant:NAME`."""
    machines = {
        "model": component.model,
        **{f"fault:{fault.name}": fault.machine for fault in registry.faults(component).values()},
        **{f"variant:{variant.name}": variant.machine for variant in component.variants},
    }
    if name not in machines:
        raise InputError(f"{component.name} has no {name}; there are: {listing(machines)}")
    return machines[name]


def _guarded(component: Component, machine: Callable[[], AnyMachine], name: str) -> Target:
    return Guarded(partial(MachineTarget, machine, frozenset(component.features)), name)


def _is_machine(name: str) -> bool:
    return name == "model" or name.startswith(("fault:", "variant:"))


def _unknown(component: Component, name: str) -> Exception:
    real = dict.fromkeys(
        adapter for one in registry.components() for adapter in registry.adapters(one)
    )
    if name in real or name == "engine":
        return NotOffered(f"{name} has no counterpart of {component.name}")
    added = [name for name in registry.installed_targets() if "." not in name]
    choices = ["engine", "model", *real, *added, "fault:NAME", "variant:NAME", "module:attribute"]
    return InputError(f"no target {name!r}; there are: {listing(choices)}")
