"""Invalid inputs. The messages cannot hold one, so it comes beside a valid round, as JSON text."""

import json
from enum import Enum

from schedref.model.immutable import frozen


class Part(Enum):
    """The object of a round that is made invalid: the config, or the first of its kind."""

    CONFIG = "config"
    GROUP = "group"
    NODE = "node"
    WORK = "work"


# The invalid group and node each have a valid neighbour of this name.
TWIN = "twin"

# By name: the part, the fields to put into it, and the feature without which they may be ignored.
_TABLE: dict[str, tuple[Part, dict[str, object], str | None]] = {
    "group-name-taken": (Part.GROUP, {"name": TWIN}, None),
    "group-name-not-text": (Part.GROUP, {"name": 7}, None),
    "maximum-below-minimum": (Part.GROUP, {"max_replicas": 0}, None),
    "negative-minimum": (Part.GROUP, {"min_replicas": -1}, None),
    "fractional-maximum": (Part.GROUP, {"max_replicas": 1.5}, None),
    "no-hosts": (Part.GROUP, {"hosts": 0}, None),
    "priority-not-a-number": (Part.GROUP, {"priority": True}, None),
    "resources-as-a-list": (Part.GROUP, {"resources": ["CPU"]}, None),
    "labels-as-text": (Part.GROUP, {"labels": "east"}, "labels"),
    "label-not-text": (Part.GROUP, {"labels": {"zone": 7}}, "labels"),
    "replicas-under-a-cap": (Part.GROUP, {"hosts": 2}, "cluster-maximum"),
    "cap-below-the-minimums": (Part.CONFIG, {"max_workers": 1}, "cluster-maximum"),
    "negative-idle-timeout": (Part.CONFIG, {"idle_timeout_ms": -1}, None),
    "machine-name-taken": (Part.NODE, {"machine": TWIN}, None),
    "machine-name-not-text": (Part.NODE, {"machine": 7}, None),
    "node-group-not-text": (Part.NODE, {"group": 7}, None),
    "more-free-than-total": (Part.NODE, {"free": {"CPU": 10_001}}, None),
    "free-of-a-missing-resource": (Part.NODE, {"free": {"GPU": 1}}, None),
    "node-without-resources": (Part.NODE, {"total": None, "free": None}, None),
    "negative-count": (Part.WORK, {"count": -1}, None),
    "negative-amount": (Part.WORK, {"resources": {"CPU": -1}}, None),
    "amount-below-one-unit": (Part.WORK, {"resources": {"CPU": 0.1}}, None),
    "huge-amount": (Part.WORK, {"resources": {"CPU": 2e28}}, None),
    "amount-as-text": (Part.WORK, {"resources": {"CPU": "1"}}, None),
    "unknown-strategy": (Part.WORK, {"gang": "SCATTER"}, None),
    "selector-as-text": (Part.WORK, {"selector": ""}, "labels"),
    "unclosed-condition": (Part.WORK, {"selector": {"zone": "in(east"}}, "labels"),
    "space-in-a-label-key": (Part.WORK, {"selector": {"a zone": "east"}}, "labels"),
    "condition-not-text": (Part.WORK, {"selector": {"zone": 7}}, "labels"),
    "fallback-as-text": (Part.WORK, {"selector": {"zone": "east"}, "fallback": "west"}, "labels"),
}
FEATURE_NEEDED = {(part, json.dumps(fields)): feature for part, fields, feature in _TABLE.values()}
_NAMES = dict(zip(FEATURE_NEEDED, _TABLE, strict=True))


@frozen
class InvalidInput:
    """`fields` is the text of a JSON object, whose fields replace those of the `part`."""

    part: Part
    fields: str

    phrase = "a {part} has {fields}"

    def __attrs_post_init__(self) -> None:
        # Otherwise a shrunk or edited case could ask that valid input be refused.
        if (self.part, self.fields) not in FEATURE_NEEDED:
            raise ValueError(
                "this is not among the invalid inputs that specs/reconciler/README.md lists"
            )

    @property
    def name(self) -> str:
        return _NAMES[self.part, self.fields]

    @property
    def feature(self) -> str | None:
        return FEATURE_NEEDED[self.part, self.fields]


INVALID_INPUTS = tuple(InvalidInput(part, fields) for part, fields in FEATURE_NEEDED)
