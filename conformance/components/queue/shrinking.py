"""Shrinking moves that change a whole case at once."""

from collections.abc import Iterator
from math import gcd

from attrs import evolve

from schedref.conformance.case import Case
from schedref.model.queue.messages import Submit


def simpler(case: Case) -> Iterator[Case]:
    submits = [command for command in case.commands if isinstance(command, Submit)]
    classes = case.config.classes
    if (factor := gcd(*(c.quantum for c in classes), *(each.tokens for each in submits))) > 1:
        cheaper = case.changed(Submit, lambda each: evolve(each, tokens=each.tokens // factor))
        yield cheaper.given(classes=tuple(evolve(c, quantum=c.quantum // factor) for c in classes))
