"""Tells a trace as a short story."""

from schedref.conformance import registry
from schedref.conformance.component import Component
from schedref.conformance.formats.trace import Finding, Trace
from schedref.conformance.running.lasso import is_lasso
from schedref.conformance.views.columns import columns_of
from schedref.invariants.text import printable

COLUMN_WIDTH = 12


def tell(trace: Trace) -> str:
    component = registry.component(trace.component)
    lines = [line for line in (trace.title, trace.note) if line and trace.title]
    if trace.verdict:
        lines += _law(component, trace.verdict, headline(trace))
    else:
        lines.append(headline(trace))
    lines += ["", f"  Given {component.narrator.config(trace.config)}", *_steps(component, trace)]
    if ending(trace):
        lines.append(f"  {ending(trace)}")
    if trace.verdict:
        place = "" if trace.verdict.step == len(trace.steps) else f" (step {trace.verdict.step})"
        lines += [
            "",
            f"  Expected: {trace.verdict.expected}{place}",
            f"  Happened: {trace.verdict.actual}",
        ]
    if trace.note and not trace.title:
        lines.append(f"  {trace.note}")
    if trace.blame:
        lines += [f"  {'' if n else 'Look at:':<10}{line}" for n, line in enumerate(trace.blame)]
    if trace.verdict and trace.verdict.log:
        lines += ["", "  The target logged:"]
        lines += [f"    {line}" for line in trace.verdict.log.expandtabs(4).splitlines()]
    return "\n".join(map(printable, lines))


def with_replay(trace: Trace, command: str) -> str:
    return f"{tell(trace)}\n  Replay:   {printable(command)}\n"


def headline(trace: Trace) -> str:
    if trace.verdict:
        name, law = trace.target or "The target", trace.verdict.law
        return f"Unstable: {name} once broke {law}" if trace.is_unstable else f"{name} breaks {law}"
    return " on ".join(filter(None, (trace.component, trace.target)))


def ending(trace: Trace) -> str:
    """What follows the last step of a trace that never ends."""
    if trace.loop == len(trace.steps):
        return f"Step {trace.loop} then repeats for ever."
    if trace.loop:
        return f"Steps {trace.loop} to {len(trace.steps)} then repeat for ever."
    return "Then nothing more need happen, for ever." if is_lasso(trace) else ""


def _law(component: Component, finding: Finding, opening: str) -> list[str]:
    law = next(law for law in component.laws if law.name == finding.law)
    return [f"{opening} ({law.level})", f"  {law.meaning}"]


def _steps(component: Component, trace: Trace) -> list[str]:
    lines = []
    width = len(str(len(trace.steps)))
    if columns := columns_of(component, trace):
        names = "".join(f"{caller:<{COLUMN_WIDTH}}" for caller in columns.callers)
        lines.append(f"  {'':>{width}}  {names}".rstrip())
        for number, rows in enumerate(columns.steps, 1):
            for row, (column, words) in enumerate(rows):
                text = f"[{words}]" if column is None else f"{'|':<{COLUMN_WIDTH}}" * column + words
                lines.append(f"  {'' if row else f'{number}.':>{width + 1}} {text}")
        return lines
    for number, step in enumerate(trace.steps, 1):
        lines.append(f"  {number:>{width}}. {component.narrator.command(step.command)}")
        if step.reply is not None and (reply := component.narrator.reply(step.reply)):
            lines.append(f"  {'':>{width}}    -> {reply}")
    return lines
