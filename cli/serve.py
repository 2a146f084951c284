from functools import partial

import click

from schedref.cli import _options
from schedref.conformance.component import Component
from schedref.conformance.running.open import TargetSpec, components_for, open_actor
from schedref.conformance.wire.bridge import TargetAdapter
from schedref.conformance.wire.server import serve, take_standard_output


@click.command("serve")
@_options.target
@_options.python
def command(target: str | None, python: str | None) -> None:
    """Speak the wire protocol on standard input and output."""
    spec = _options.target_spec(target, python)
    channel = take_standard_output()
    serve({one.name: partial(_adapter, one, spec) for one in components_for(spec, ())}, channel)


def _adapter(component: Component, spec: TargetSpec) -> TargetAdapter:
    return TargetAdapter(open_actor(component, spec), component.wire_messages)
