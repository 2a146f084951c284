"""Reads a Dynamo router policy file by Dynamo 1.6.1's rules."""

import math
import os
import re
import reprlib
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NoReturn

from attrs import Factory, frozen

from schedref.engine._yaml import YamlError, line_of, read_documents
from schedref.engine.queue.classes import PolicyClass

_PROFILE_KEYS = ("default_policy_family", "uncached_isl_buckets", "policy_classes")
# Settings for other parts of the router. Only their outline is checked.
_OTHER_KEYS = ("router", "worker_selection", "request_classifier")
_COUNTS = {
    "prefill_busy_threshold": "busy_tokens",
    "request_queue_limit_per_worker": "request_limit",
    "raw_isl_token_queue_limit_per_worker": "raw_token_limit",
    "cached_token_queue_limit_per_worker": "cached_token_limit",
}
_FRACTION = "prefill_busy_threshold_frac"
_CLASS_KEYS = ("name", "quantum", "queue_policy", "policy_family", "cache_bucket", _FRACTION)
_COUNT_MAX = 2**64 - 1
_NULLS = ("", "~", "null", "Null", "NULL")
_NAME = r"[A-Za-z0-9_.-]+"
_WHOLE = r"\+?(0|[1-9][0-9]{0,19}|0x[0-9a-fA-F]+|0o[0-7]+|0b[01]+)"
_DECIMAL = r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"


class PolicyFileError(ValueError):
    """A policy file is invalid. The message gives the file, the line, the key and the cause."""


@frozen
class PolicyProfile:
    """The classes of one queue, and the rule that puts a request into one of them."""

    classes: tuple[PolicyClass, ...]
    default_family: str
    # Each family's classes, one for each bucket. An explicit class is a family of its own.
    families: Mapping[str, tuple[str, ...]]
    # The least number of uncached tokens in each bucket.
    bucket_starts: tuple[int, ...] = (0,)

    def class_for(self, requested: str | None, uncached_tokens: int) -> str:
        """A name that is neither a family nor an explicit class means the default family."""
        family = self.families.get(requested or "") or self.families[self.default_family]
        return family[bisect_right(self.bucket_starts, max(0, uncached_tokens)) - 1]


@frozen
class PolicyFile:
    """A Dynamo router policy file: its root profile, and the profiles of single models."""

    root: PolicyProfile | None = None
    models: Mapping[str, PolicyProfile] = Factory(dict)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "PolicyFile":
        try:
            documents = [node for node in read_documents(path) if _bare(node) not in _NULLS]
        except YamlError as error:
            raise PolicyFileError(str(error)) from error
        if len(documents) != 1 or documents[0].id != "mapping":
            raise PolicyFileError(
                f"{path}: expected one YAML document, with policy_classes or models"
            )
        top = _Section(documents[0], str(path), "")
        top.allow(*_PROFILE_KEYS, "models", *_OTHER_KEYS)
        _check_other_parts(top)
        root = _profile(top) if any(map(top.has, _PROFILE_KEYS)) else None
        models = {name: _profile(section) for name, section in _models(top)}
        if not (root or models or any(map(top.has, _OTHER_KEYS))):
            top.refuse("policy_classes", "missing, and there are no models either")
        return cls(root, models)

    def profile(
        self,
        model: str | None = None,
        *,
        fallback_policy: Literal["fcfs", "lcfs", "wspt"] = "fcfs",
        fallback_busy_fraction: float | None = None,
    ) -> PolicyProfile:
        """The model's own profile, or else the root's, or else one class named `default`."""
        only = PolicyClass("default", 1, fallback_policy, busy_fraction=fallback_busy_fraction)
        fallback = PolicyProfile((only,), only.name, {only.name: (only.name,)})
        return self.models.get(model or "") or self.root or fallback


class _Section:
    """A mapping in the file, which knows where it stands.

    As in Dynamo, the key decides how a scalar is read: `1.50` is a number, or a name of four signs.
    """

    def __init__(self, node: Any, file: str, path: str) -> None:
        self.values = {key.value: value for key, value in node.value}
        self._node, self._file, self._path = node, file, path

    def refuse(self, key: str, cause: str) -> NoReturn:
        place = next((own for own, _ in self._node.value if own.value == key), self._node)
        raise PolicyFileError(f"{self._file}: line {line_of(place)}: {self._path}{key}: {cause}")

    def allow(self, *keys: str) -> None:
        for key in self.values:
            if key not in keys:
                self.refuse(key, f"unknown key; the keys here are {', '.join(keys)}")

    def has(self, key: str) -> bool:
        return key in self.values and _bare(self.values[key]) not in _NULLS

    def wrong(self, key: str, expected: str) -> NoReturn:
        if not self.has(key):
            self.refuse(key, f"missing; expected {expected}")
        self.refuse(key, f"expected {expected}, found {_shown(self.values[key])}")

    def text(self, key: str) -> str:
        return self.values[key].value if self.has(key) and self.values[key].id == "scalar" else ""

    def name(self, key: str) -> str:
        if not re.fullmatch(_NAME, self.text(key)):
            self.wrong(key, "a name of letters, digits, _, . and -")
        return self.text(key)

    def count(self, key: str, least: int = 0) -> int:
        text = self._number(key, _WHOLE)
        if not (text and least <= int(text, 0) <= _COUNT_MAX):
            self.wrong(key, f"a whole number of at least {least}")
        return int(text, 0)

    def fraction(self, key: str) -> float:
        text = self._number(key, _DECIMAL)
        if not (text and 0 <= float(text) < math.inf):
            self.wrong(key, "a finite number of at least 0")
        return float(text)

    def _number(self, key: str, pattern: str) -> str | None:
        text = self.text(key)
        return _bare(self.values[key]) if re.fullmatch(pattern, text) else None

    def section(self, key: str) -> "_Section":
        if self.values[key].id != "mapping":
            self.wrong(key, "a mapping")
        return _Section(self.values[key], self._file, f"{self._path}{key}.")

    def sections(self, key: str) -> list["_Section"]:
        items = (
            self.values[key].value if self.has(key) and self.values[key].id == "sequence" else []
        )
        if {item.id for item in items} != {"mapping"}:
            self.wrong(key, "a list of at least one mapping")
        return [
            _Section(item, self._file, f"{self._path}{key}[{at}].") for at, item in enumerate(items)
        ]


def _bare(node: Any) -> str | None:
    """The text of a scalar without quotes. No other node can be null or a number."""
    return node.value if node.id == "scalar" and not node.style else None


def _shown(node: Any) -> str:
    if node.id != "scalar":
        return f"a {node.id} of {len(node.value)}"
    return reprlib.repr(node.value) + (" in quotes" if node.style else "")


def _check_other_parts(top: _Section) -> None:
    parts = {key: top.section(key) for key in _OTHER_KEYS if top.has(key)}
    if selection := parts.get("worker_selection"):
        selection.allow("aggregated", "prefill", "decode", "encode", "instances")
        if not any(selection.has(key) and node.value for key, node in selection.values.items()):
            top.refuse("worker_selection", "it selects nothing and has no instances")
    if classifier := parts.get("request_classifier"):
        classifier.allow("type", "parameters")
        if classifier.name("type") == "default":
            classifier.refuse("type", "default is reserved; leave request_classifier out instead")
        if "parameters" in classifier.values:
            classifier.section("parameters")


def _models(top: _Section) -> Iterator[tuple[str, _Section]]:
    # Dynamo takes `models:` with nothing after it, but not `models: null`.
    if "models" in top.values and _bare(top.values["models"]) != "":
        models = top.section("models")
        for name in models.values:
            if not name:
                models.refuse(name, "a model's name must not be empty")
            section = models.section(name)
            section.allow(*_PROFILE_KEYS)
            yield name, section


def _profile(profile: _Section) -> PolicyProfile:
    default = profile.name("default_policy_family")
    buckets = _buckets(profile)
    classes: dict[str, PolicyClass] = {}
    members: dict[str, dict[str, str]] = {}
    explicit: dict[str, _Section] = {}
    for section in profile.sections("policy_classes"):
        own = _class(section)
        if classes.setdefault(own.name, own) is not own:
            section.refuse("name", f"another class is named {own.name}")
        if section.has("policy_family") or section.has("cache_bucket"):
            _join_family(section, members, buckets)
        else:
            explicit[own.name] = section
    if default not in members:
        profile.wrong("default_policy_family", f"a family ({', '.join(members) or 'none is set'})")
    families = {name: (name,) * len(buckets) for name in explicit}
    for family, by_bucket in members.items():
        if family in explicit:
            explicit[family].refuse("name", f"{family} is also the name of a family")
        if missing := [bucket for bucket in buckets if bucket not in by_bucket]:
            profile.refuse(
                "policy_classes", f"family {family} has no class for bucket {missing[0]}"
            )
        families[family] = tuple(by_bucket[bucket] for bucket in buckets)
    return PolicyProfile(tuple(classes.values()), default, families, tuple(buckets.values()))


def _buckets(profile: _Section) -> dict[str, int]:
    starts: dict[str, int] = {}
    last = -1
    for section in profile.sections("uncached_isl_buckets"):
        section.allow("min_tokens", "bucket")
        name, start = section.name("bucket"), section.count("min_tokens")
        if name in starts:
            section.refuse("bucket", f"another bucket is named {name}")
        if start <= last or (start and not starts):
            section.wrong("min_tokens", f"more than {last}" if starts else "0 in the first bucket")
        starts[name] = last = start
    return starts


def _join_family(
    section: _Section, members: dict[str, dict[str, str]], buckets: Mapping[str, int]
) -> None:
    family, bucket = section.name("policy_family"), section.name("cache_bucket")
    if bucket not in buckets:
        section.wrong("cache_bucket", f"one of {', '.join(buckets)}")
    if bucket in members.setdefault(family, {}):
        section.refuse("cache_bucket", f"family {family} already has a class for bucket {bucket}")
    members[family][bucket] = section.name("name")


def _class(section: _Section) -> PolicyClass:
    section.allow(*_CLASS_KEYS, *_COUNTS)
    policy: Any = section.text("queue_policy") if "queue_policy" in section.values else "fcfs"
    if policy not in ("fcfs", "wspt"):
        section.wrong("queue_policy", "fcfs or wspt, in lower case")
    fraction = section.fraction(_FRACTION) if section.has(_FRACTION) else None
    counts = {ours: section.count(key) for key, ours in _COUNTS.items() if section.has(key)}
    name, quantum = section.name("name"), section.count("quantum", least=1)
    return PolicyClass(name, quantum, policy, busy_fraction=fraction, **counts)
