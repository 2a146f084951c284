"""Serves a user's Python adapter in a process of its own, where it may block, spin or exit.

Usage: python -m schedref.conformance.wire.host MODULE:ATTRIBUTE SEARCH_PATH COMPONENT...

It imports little, because it is started again after every crash.
"""

import os
import pkgutil
import platform
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from schedref.conformance.errors import CannotJudge, InputError
from schedref.conformance.wire.lines import Recording
from schedref.conformance.wire.server import serve, take_standard_output


def adapted(built: Any) -> Any:
    """What is simpler than an adapter, such as a `Pool`, names the class that makes it one."""
    location = getattr(built, "schedref_adapter", None)
    return pkgutil.resolve_name(location)(built) if location else built


def open_ready_made(location: str) -> Any:
    """If it fails to start, its package may know a plainer cause, such as an old release."""
    try:
        return adapted(pkgutil.resolve_name(location)())
    except Exception as error:
        module = location.partition(":")[0]
        package = sys.modules.get(module.rpartition(".")[0])
        if cause := getattr(package, "why_not_loaded", lambda module: "")(module):
            raise CannotJudge(cause) from error
        raise


def build_adapter(source: Any, name: str) -> Any:
    """`source` is an adapter, or a class or function that makes one."""
    built = source
    if isinstance(source, type) or (callable(source) and not hasattr(source, "step")):
        try:
            built = source()
        except CannotJudge:
            raise
        except Exception as error:
            raise InputError(f"{name}: calling it with no arguments raised {error!r}") from error
    built = adapted(built)
    if not (hasattr(built, "reset") and hasattr(built, "step")):
        raise InputError(f"{name}: an adapter needs reset(config) and step(command)")
    return built


def _open(location: str, component: str, is_only_choice: bool) -> Any:
    try:
        source = pkgutil.resolve_name(location)
    except Exception as error:
        raise InputError(f"cannot load {location}: {error!r}") from error
    declared = getattr(source, "component", None)
    if declared in (None, component):
        adapter = build_adapter(source, location)
        declared = declared or getattr(adapter, "component", None)
    if declared is None and not is_only_choice:
        raise InputError("name its component, or give it a `component` attribute")
    if declared not in (None, component):
        raise CannotJudge(f"it offers {declared}")
    return _in_plain_values(adapter, component)


def _in_plain_values(adapter: Any, component: str) -> Any:
    typed = sys.modules.get("schedref.conformance.target")
    if typed is None or not isinstance(adapter, typed.Target):
        return adapter
    from schedref.conformance import registry
    from schedref.conformance.wire.bridge import TargetAdapter

    return TargetAdapter(adapter, registry.component(component).wire_messages)


def serve_here(builders: Mapping[str, Callable[[], Any]]) -> None:
    def recording(build: Callable[[], Any]) -> Any:
        return Recording(build())

    recordable = {name: partial(recording, build) for name, build in builders.items()}
    serve(recordable, take_standard_output(), python=platform.python_version())


def main(location: str, search_path: str, *components: str) -> None:
    sys.path[:] = search_path.split(os.pathsep)
    serve_here({one: partial(_open, location, one, len(components) == 1) for one in components})


if __name__ == "__main__":
    main(*sys.argv[1:])
