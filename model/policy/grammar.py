"""The format of a policy file: what a file says, or everything that is wrong with it."""

import math
import re
from functools import lru_cache
from itertools import combinations, pairwise, product

from schedref.model.immutable import frozen
from schedref.model.policy.messages import COUNT_MAX, Limits, Load, PolicyClass
from schedref.model.policy.syntax import BrokenRule, Node, Notes, Trait, parse
from schedref.model.values import EMPTY, Map

PROFILE_KEYS = ("default_policy_family", "uncached_isl_buckets", "policy_classes")
OTHER_KEYS = ("router", "worker_selection", "request_classifier")
STAGES = ("aggregated", "prefill", "decode", "encode")
BUSY_TOKENS, BUSY_FRACTION = "prefill_busy_threshold", "prefill_busy_threshold_frac"
LIMIT_KEYS = tuple(
    f"{kind}_queue_limit_per_worker" for kind in ("request", "raw_isl_token", "cached_token")
)
SETTING_KEYS = ("quantum", "queue_policy", BUSY_TOKENS, BUSY_FRACTION, *LIMIT_KEYS)


@frozen
class Entry:
    """An explicit class has neither a family nor a bucket."""

    settings: PolicyClass
    family: str | None = None
    bucket: str | None = None


@frozen
class Profile:
    default_family: str
    # Each bucket's name, and the least number of uncached tokens in it.
    buckets: tuple[tuple[str, int], ...]
    entries: tuple[Entry, ...]


@frozen
class ParsedFile:
    """The profiles mean something only if there are no errors."""

    errors: tuple[BrokenRule, ...] = ()
    traits: frozenset[Trait] = frozenset()
    root: Profile | None = None
    models: Map[str, Profile] = EMPTY


@lru_cache(maxsize=256)
def read(load: Load) -> ParsedFile:
    notes, root, models = Notes(), None, {}
    document = parse(load, notes)
    if document and document.pairs is None:
        notes.error("one-document")
    elif document:
        top = _Fields(document, notes, (*PROFILE_KEYS, "models", *OTHER_KEYS))
        root = _profile(top) if any(map(top.is_set, PROFILE_KEYS)) else None
        models = _models(top)
        _other_parts(top)
        if not root and not models and not any(map(top.is_set, OTHER_KEYS)):
            notes.error("nothing-set", document)
    return ParsedFile(tuple(notes.errors), frozenset(notes.traits), root, Map(models))


class _Fields:
    """One mapping. A wrong value is noted, and read as a dull one, so that reading goes on."""

    def __init__(self, node: Node, notes: Notes, known: tuple[str, ...] | None) -> None:
        self.node, self.notes = node, notes
        self.pairs = {key.text or "": (key, value) for key, value in node.pairs or ()}
        for text, (key, _) in self.pairs.items():
            if known is not None and text not in known:
                notes.error("unknown-key", key)

    def place(self, key: str) -> tuple[Node, ...]:
        return self.pairs.get(key, (self.node,))

    def require(self, holds: object, rule: str, key: str) -> None:
        if not holds:
            self.notes.error(rule if key in self.pairs else "missing-key", *self.place(key))

    def note(self, trait: Trait, applies: object = True) -> None:
        if applies:
            self.notes.traits.add(trait)

    def get(self, key: str) -> Node:
        return self.pairs[key][1] if key in self.pairs else Node(self.node.lines, "")

    def is_set(self, key: str) -> bool:
        return not self.get(key).is_null

    def name(self, key: str) -> str:
        self.check_spelling(self.get(key))
        text = self.get(key).text or ""
        self.require(self.is_set(key) and re.fullmatch(r"[\w.-]+", text, re.ASCII), "name", key)
        return text

    def check_spelling(self, name: Node) -> None:
        """Most libraries turn a bare `1.50` or `True` into something else."""
        self.note(Trait.OPEN, name.is_null and name.text)
        looks_typed = re.match(r"[-+.0-9]|(true|false)$", name.text or "", re.IGNORECASE)
        self.note(Trait.QUIRK, looks_typed and not name.is_quoted)

    def numeral(self, key: str, ordinary: str) -> str:
        node = self.get(key)
        text = "" if node.is_quoted else node.text or ""
        self.note(Trait.QUIRK, re.match(r"[-+.0-9]", text) and not re.fullmatch(ordinary, text))
        return text if text.isascii() and not re.search(r"[_\s]", text) else ""

    def count(self, key: str, least: int = 0) -> int:
        text = self.numeral(key, r"0|-?[1-9][0-9]{0,14}(\.[0-9]*[1-9])?")
        try:
            number = -1 if re.match(r"-|\+?0[0-9XOB]", text) else int(text, 0)
        except ValueError:
            number = -1
        self.require(least <= number < 2**64, "whole-number", key)
        return max(number, 0)

    def optional_count(self, key: str) -> int | None:
        return min(self.count(key), COUNT_MAX) if self.is_set(key) else None

    def millionths(self, key: str) -> int:
        try:
            number = float(self.numeral(key, r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?"))
        except ValueError:
            number = math.nan
        self.require(is_valid := math.isfinite(number) and number >= 0, "fraction", key)
        return round(min(number * 10**6, COUNT_MAX)) if is_valid else 0

    def mapping(self, key: str, known: tuple[str, ...] | None = None) -> "_Fields":
        self.require(self.get(key).pairs is not None, "mapping", key)
        return _Fields(self.get(key), self.notes, known)

    def mappings(self, key: str, known: tuple[str, ...]) -> list["_Fields"]:
        items = self.get(key).items or []
        self.require(items and all(item.pairs is not None for item in items), "list", key)
        return [_Fields(item, self.notes, known) for item in items if item.pairs is not None]


def _models(top: _Fields) -> dict[str, Profile]:
    if not top.is_set("models"):
        top.note(Trait.QUIRK, "models" in top.pairs)
        top.require(top.get("models").text == "", "mapping", "models")
        return {}
    models = top.mapping("models")
    for name, (key, _) in models.pairs.items():
        models.check_spelling(key)
        models.require(name, "name", name)
    return {name: _profile(models.mapping(name, PROFILE_KEYS)) for name in models.pairs}


def _other_parts(top: _Fields) -> None:
    top.note(Trait.OTHER_PARTS, any(key in top.pairs for key in OTHER_KEYS))
    if top.is_set("router"):
        top.note(Trait.OPEN, top.mapping("router").pairs)
    if top.is_set("worker_selection"):
        selection = top.mapping("worker_selection", (*STAGES, "instances"))
        said = [node for _, node in selection.pairs.values() if not node.is_null]
        said = [node for node in said if node.text or node.items or node.pairs]
        top.require(said, "nothing-set", "worker_selection")
        top.note(Trait.OPEN, any(node.text != "default" for node in said))
        top.note(Trait.OPEN, said and len(said) < len(selection.pairs))
        top.note(Trait.OPEN, selection.get("instances").text)
    if top.is_set("request_classifier"):
        classifier = top.mapping("request_classifier", ("type", "parameters"))
        classifier.require(classifier.name("type") != "default", "name", "type")
        if "parameters" in classifier.pairs:
            classifier.mapping("parameters")


def _profile(fields: _Fields) -> Profile:
    default = fields.name("default_policy_family")
    buckets = _buckets(fields.mappings("uncached_isl_buckets", ("min_tokens", "bucket")))
    keys = ("name", "policy_family", "cache_bucket", *SETTING_KEYS)
    classes = [(each, _entry(each)) for each in fields.mappings("policy_classes", keys)]
    families = {entry.family for _, entry in classes} - {None}
    fields.require(default in families, "default-family", "default_policy_family")
    for each, entry in classes:
        if entry.family is None:
            each.require(entry.settings.name not in families, "named-like-a-family", "name")
        else:
            each.require(entry.bucket in dict(buckets), "unknown-bucket", "cache_bucket")
    for (one, first), (other, second) in combinations(classes, 2):
        if first.settings.name == second.settings.name:
            fields.notes.error("same-name", *one.place("name"), *other.place("name"))
        if first.family and (first.family, first.bucket) == (second.family, second.bucket):
            fields.notes.error("same-bucket", one.node, other.node)
    filled = {(entry.family, entry.bucket) for _, entry in classes}
    is_full = filled.issuperset(product(families, dict(buckets)))
    fields.require(is_full, "bucket-without-class", "policy_classes")
    return Profile(default, buckets, tuple(entry for _, entry in classes))


def _buckets(listed: list[_Fields]) -> tuple[tuple[str, int], ...]:
    buckets = [(each, each.name("bucket"), each.count("min_tokens")) for each in listed]
    for first, _, start in buckets[:1]:
        first.require(start == 0, "first-bucket", "min_tokens")
    for (_, _, lower), (upper, _, start) in pairwise(buckets):
        upper.require(lower < start, "bucket-order", "min_tokens")
    for (one, name, _), (other, other_name, _) in combinations(buckets, 2):
        if name == other_name:
            one.notes.error("same-name", *one.place("bucket"), *other.place("bucket"))
    return tuple((name, start) for _, name, start in buckets)


def _entry(fields: _Fields) -> Entry:
    policy = fields.get("queue_policy")
    if "queue_policy" in fields.pairs:
        fields.note(Trait.QUIRK, policy.is_null)
        fields.require(policy.text in ("fcfs", "wspt"), "queue-policy", "queue_policy")
    settings = PolicyClass(
        fields.name("name"),
        min(fields.count("quantum", least=1), COUNT_MAX),
        "wspt" if policy.text == "wspt" else "fcfs",
        fields.optional_count(BUSY_TOKENS),
        fields.millionths(BUSY_FRACTION) if fields.is_set(BUSY_FRACTION) else None,
        Limits(*map(fields.optional_count, LIMIT_KEYS)),
    )
    if fields.is_set("policy_family") or fields.is_set("cache_bucket"):
        return Entry(settings, fields.name("policy_family"), fields.name("cache_bucket"))
    return Entry(settings)


def pasted_lines(load: Load) -> list[int]:
    """Those with a Markdown fence, or with a no-break space outside a comment."""
    lines = enumerate(load.lines or (), 1)
    return [number for number, line in lines if re.match("```|[^#]*\N{NO-BREAK SPACE}", line)]
