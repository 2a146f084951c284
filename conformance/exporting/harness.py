"""Exports traces as tests that play their commands on a copy of the target's own adapter."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from attrs import frozen

from schedref.conformance.errors import InputError
from schedref.conformance.exporting import source
from schedref.conformance.exporting.bundle import Bundle
from schedref.conformance.exporting.failure import Failure
from schedref.conformance.exporting.replay import Replay, isolated, without_blanks
from schedref.conformance.exporting.subject import subject_of
from schedref.conformance.formats import codec
from schedref.conformance.running.open import TargetSpec

INTRODUCTION = '''\
"""The tests are at the end. Above them is a harness: a fake world on a virtual clock."""'''
# The class has just been replayed, so its names are known to be right.
REPLACED = {"check_names": "def check_names(user, methods):\n    pass"}


@frozen
class HarnessExporter:
    """`conditions` says what each law asks, as Python about `run` and its last `reply`.

    Each is a text, a tuple of texts, a mapping from the kind of breach to those with "" for the
    other kinds, or a function that yields finished texts. In a text, `{name}` is a subject of the
    breach, and `{config}` and the ledger `{after}` are the trace's. They must hold for any lawful
    target. Where there are none, the test asks for the model's reply.
    `run` is a `replay`, whose subclasses add what the conditions need to know.
    """

    conditions: Mapping[str, Any]
    replay: type[Replay] = Replay

    def __call__(self, failures: Sequence[Failure], spec: TargetSpec) -> str:
        bundle, subject = Bundle(REPLACED), subject_of(failures[0].component, spec)
        decorator = bundle.add(isolated.__module__, isolated.__name__)
        replay = bundle.add(self.replay.__module__, self.replay.__name__)
        name, importing = subject.add_to(bundle)
        adapter = f"{name}()"
        if driver := subject.adapter():
            adapter = f"{bundle.add(*driver.split(':'))}({adapter})"
        opening = f"run = {replay}({adapter})"
        tests = [f"@{decorator}\n{one.function(opening, *self.body(one))}" for one in failures]
        return f"{INTRODUCTION}\n\n{bundle.file(importing, *tests)}"

    def body(self, failure: Failure) -> Iterator[str]:
        """The lines of a test that follow the making of `run`."""
        trace, narrator = failure.trace, failure.component.narrator
        messages = failure.component.messages
        yield from source.comment(f"Given {narrator.config(trace.config)}")
        yield source.call("run.reset", **codec.encode(trace.config, messages.config))
        for step in trace.steps:
            command = codec.encode(step.command, messages.command)
            yield from source.comment(narrator.command(step.command))
            yield source.call("run.step", **command)
        if failure.law == "responds":
            yield "# The test passes if that step returns."
            return
        conditions = self._conditions(failure) or list(_like_model(failure))
        if not conditions:
            raise InputError(f"no test can show this breach of {failure.law}: the model agrees")
        yield ""
        if verdict := trace.verdict:
            yield from source.comment(f"Expected: {verdict.expected}.")
            yield from source.comment(f"On {trace.target}: {verdict.actual}.")
        yield "reply = run.replies[-1]"
        yield from (f"assert {condition}, reply" for condition in conditions)

    def _conditions(self, failure: Failure) -> list[str]:
        given = self.conditions.get(failure.law, ())
        if isinstance(given, Mapping):
            given = given.get(failure.kind, given[""])
        if callable(given):
            return list(given(failure))
        subjects = {name: source.literal(value) for name, value in failure.subjects.items()}
        known = {"config": failure.trace.config, "after": failure.last.after, **subjects}
        return [text.format_map(known) for text in ([given] if isinstance(given, str) else given)]


def _like_model(failure: Failure) -> Iterator[str]:
    """The fields in which the target differs from it or, with no breach to show, the others."""
    declared = failure.component.messages.reply
    due = codec.encode(failure.moments[-1].expected, declared)
    seen = codec.encode(failure.last.reply, declared)
    for field in {**due, **seen}:
        if (due.get(field) != seen.get(field)) == bool(failure.law):
            expected = source.literal(without_blanks(due.get(field)))
            yield f"{source.call('run.field', field)} == {expected}"
