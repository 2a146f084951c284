"""Bad input. The messages cannot hold it, so it travels beside a sound round, as JSON text."""

import json
from enum import Enum

from attrs import frozen


class Part(Enum):
    """The object of a round that a flaw spoils: the config, or the first of its kind."""

    CONFIG = "config"
    GROUP = "group"
    NODE = "node"
    WORK = "work"


# The flawed group and node each have a sound neighbour of this name.
TWIN = "twin"

# The part, the fields to put into it, and the feature without which they may be ignored.
_TABLE: tuple[tuple[Part, dict[str, object], str | None], ...] = (
    (Part.GROUP, {"name": TWIN}, None),
    (Part.GROUP, {"name": 7}, None),
    (Part.GROUP, {"max_replicas": 0}, None),
    (Part.GROUP, {"min_replicas": -1}, None),
    (Part.GROUP, {"max_replicas": 1.5}, None),
    (Part.GROUP, {"hosts": 0}, None),
    (Part.GROUP, {"priority": True}, None),
    (Part.GROUP, {"resources": ["CPU"]}, None),
    (Part.GROUP, {"labels": "east"}, "labels"),
    (Part.GROUP, {"labels": {"zone": 7}}, "labels"),
    (Part.GROUP, {"hosts": 2}, "cluster-maximum"),
    (Part.CONFIG, {"max_workers": 1}, "cluster-maximum"),
    (Part.CONFIG, {"idle_timeout_ms": -1}, None),
    (Part.NODE, {"machine": TWIN}, None),
    (Part.NODE, {"machine": 7}, None),
    (Part.NODE, {"group": 7}, None),
    (Part.NODE, {"free": {"CPU": 10_001}}, None),
    (Part.NODE, {"free": {"GPU": 1}}, None),
    (Part.NODE, {"total": None, "free": None}, None),
    (Part.WORK, {"count": -1}, None),
    (Part.WORK, {"resources": {"CPU": -1}}, None),
    (Part.WORK, {"resources": {"CPU": 0.1}}, None),
    (Part.WORK, {"resources": {"CPU": 2e28}}, None),
    (Part.WORK, {"resources": {"CPU": "1"}}, None),
    (Part.WORK, {"gang": "SCATTER"}, None),
    (Part.WORK, {"selector": ""}, "labels"),
    (Part.WORK, {"selector": {"zone": "in(east"}}, "labels"),
    (Part.WORK, {"selector": {"a zone": "east"}}, "labels"),
    (Part.WORK, {"selector": {"zone": 7}}, "labels"),
    (Part.WORK, {"selector": {"zone": "east"}, "fallback": "west"}, "labels"),
)
FEATURE_NEEDED = {(part, json.dumps(fields)): feature for part, fields, feature in _TABLE}


@frozen
class Flaw:
    """`fields` is the text of a JSON object, whose fields replace those of the `part`."""

    part: Part
    fields: str

    def __attrs_post_init__(self) -> None:
        # Otherwise a shrunk or edited case could ask that sound input be refused.
        if (self.part, self.fields) not in FEATURE_NEEDED:
            raise ValueError("this is not among the flaws that specs/reconciler.md lists")

    @property
    def feature(self) -> str | None:
        return FEATURE_NEEDED[self.part, self.fields]


FLAWS = tuple(Flaw(part, fields) for part, fields in FEATURE_NEEDED)
