"""The proof of how a file in force is used. Reading its text is beyond Z3, and only searched."""

from collections.abc import Mapping

from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.policy.actions import PolicyActions
from schedref.invariants.policy.ledger import PolicyLedger
from schedref.invariants.policy.scope import sample_file
from schedref.invariants.proving.proof import ProofsOf
from schedref.invariants.proving.symbolic import Path
from schedref.model.immutable import evolve
from schedref.model.policy.grammar import Entry, ParsedFile, read
from schedref.model.policy.machine import State
from schedref.model.policy.messages import Classify, Command, Config, Describe, Limits, Load

STARTS = ("second", "third", "fourth")
_SAMPLE = Load(sample_file(range(1 + len(STARTS))))
# Each would make some answer ambiguous or wrong, if it came into force.
_SLIPS = (
    ("name: x", "name: g0"),
    ("name: x", "name: g"),
    ("models: {m:", "models: {'':"),
    ("default_policy_family: f", "default_policy_family: h"),
    ("min_tokens: 0, bucket: b0", "min_tokens: 1, bucket: b0"),
    ("min_tokens: 2", "min_tokens: 1"),
    ("cache_bucket: b1", "cache_bucket: b0"),
    ("cache_bucket: b1", "cache_bucket: b9"),
    ("quantum: 2", "quantum: 0"),
)
_INVALID = (
    Load(None),
    Load(("[",)),
    *(Load(tuple(line.replace(*slip) for line in _SAMPLE.lines or ())) for slip in _SLIPS),
)
_MODELS = None, "m", "unlisted"
# Nothing, each family, a class in a family, the explicit class, the model's class, and a stranger.
_REQUESTED = None, "f", "g", "g0", "x", "y", "unlisted"
BOUNDS = Bounds(
    Like(Config, fallback_busy_millionths=OneOf(None, Span())),
    (
        Like(Load, lines=OneOf(*(load.lines for load in (_SAMPLE, *_INVALID)))),
        Like(Describe, model=OneOf(*_MODELS)),
        Like(Classify, model=OneOf(*_MODELS), requested=OneOf(*_REQUESTED), uncached_tokens=Span()),
    ),
)


def _states(path: Path, config: Config) -> tuple[State, PolicyLedger]:
    if not path.flag("loaded"):
        return State(config), PolicyLedger(path.features)
    file = _any_file(path)
    return State(config, file), PolicyLedger(path.features, file)


def _any_file(path: Path) -> ParsedFile:
    file = read(_SAMPLE)
    assert file.root
    starts = [0]
    for name in STARTS:
        starts.append(path.integer(name, starts[-1] + 1))
    buckets = tuple(zip(dict(file.root.buckets), starts, strict=True))
    *members, explicit = file.root.entries
    settings = evolve(
        explicit.settings,
        quantum=path.integer("quantum", 1),
        busy_tokens=path.optional("busy_tokens"),
        limits=Limits(path.integer("request_limit"), path.optional("token_limit")),
    )
    root = evolve(file.root, buckets=buckets, entries=(*members, Entry(settings)))
    return evolve(file, root=root)


def _witness(values: Mapping[str, int]) -> tuple[Config, list[Command]]:
    starts = [0, *(values.get(name, place) for place, name in enumerate(STARTS, 1))]
    model = _MODELS[values.get("command.Classify model?", values.get("command.Describe model?", 0))]
    requested = _REQUESTED[values.get("command.Classify requested?", 0)]
    request = Classify(model, requested, values.get("command.Classify uncached_tokens", 0))
    return Config(), [Load(sample_file(starts)), Describe(model), request]


PROOFS = (
    ProofsOf("policy", PolicyActions).induction(
        "file-in-force",
        "class-by-rule profile-by-model read-as-written",
        BOUNDS,
        invariant="The model and the observer hold the same reading of the file.",
        assumptions=(
            f"the text is read rightly, which is tried on {1 + len(_INVALID)} files only",
        ),
        states=_states,
        witness=_witness,
    ),
)
