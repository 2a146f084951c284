"""Generates policy files: a valid document, its layout, and mutations of its content and text."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import product
from typing import Any

from schedref.conformance.case import Choices
from schedref.model.policy.grammar import BUSY_FRACTION, BUSY_TOKENS, LIMIT_KEYS, STAGES

# Mappings and lists, down to scalars as they are typed.
Document = dict[str, Any]

MODELS = ("org/big", "small")
# One that looks like a number, and one that is listed already.
ODD_MODELS = ("3.10", "'small'")
SETTINGS = {
    "queue_policy": ("fcfs", "wspt", "'wspt'"),
    BUSY_TOKENS: ("0", "100", "null"),
    BUSY_FRACTION: ("0", "0.5", "16.0", "~"),
    **dict.fromkeys(LIMIT_KEYS, ("0", "1", "7", "4096", "null")),
}
ODD_NUMBERS = (
    *("0", "1", "-1", "-0.5", "1.5", "64.0", "'64'", "1e3", "+5", "064", "0x40", "0o17", "1_000"),
    *(".inf", ".nan", "1e999", "many", str(2**64 - 1), str(2**64)),
)
ODD_WORDS = ("no", "True", "1.50", "0x10", "2026-01-02", "a b", "é", "lcfs", "WSPT", "default")
ODD_SHAPES = ("", "null", "''", "[]", "{}", "[a]", "{a: 1}", "{{ value }}", "*absent", "&me [*me]")
OTHER_PARTS: tuple[Document, ...] = (
    {"router": {}},
    *({"worker_selection": {stage: "default"}} for stage in STAGES[::2]),
    {"worker_selection": {"instances": []}},
    {"request_classifier": {"type": "mine"}},
    {"request_classifier": {"type": "mine", "parameters": {"level": "1"}}},
    {"request_classifier": {"type": "default"}},
    {"request_classifier": {"type": "mine", "params": {}}},
    {"worker_selection": {"decoder": "default"}},
    {"models": ""},
    {"models": {}},
)


def valid_document(choose: Choices) -> Document:
    top = _profile(choose) if choose.chance(80) else {}
    if choose.chance(35 if top else 70):
        names = MODELS + ODD_MODELS if choose.enabled("odd models", 20) else MODELS
        profile = _profile(choose)
        top["models"] = dict.fromkeys(choose.subset(names, 70), profile)
    if choose.enabled("other parts", 30) and choose.chance(70):
        top = deepcopy(choose.pick(OTHER_PARTS)) | top
    return top


def _profile(choose: Choices) -> Document:
    starts = [0, *choose.subset((1, 2, 3000), 30)]
    families = ["standard", *choose.subset(("premium",))]
    classes: list[Document] = [
        {"name": f"{family}-{at}", "policy_family": family, "cache_bucket": f"from{at}"}
        for family, at in product(families, starts)
    ]
    classes += [{"name": name} for name in choose.subset(("batch", "no"), 35)]
    for each in classes:
        each["quantum"] = choose.pick(("1", "64", "2048"))
    for key in choose.subset(list(SETTINGS), 40):
        choose.pick(classes)[key] = choose.pick(SETTINGS[key])
    return {
        "default_policy_family": choose.pick(families),
        "uncached_isl_buckets": [{"min_tokens": str(at), "bucket": f"from{at}"} for at in starts],
        "policy_classes": classes[::-1] if choose.chance(30) else classes,
    }


def _places(value: Any, kind: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each value's kind, which is its key or its list's, its holder, and its place in that."""
    if isinstance(value, dict | list):
        for place in value if isinstance(value, dict) else range(len(value)):
            own = place if isinstance(place, str) else f"{kind}[]"
            yield own, value, place
            yield from _places(value[place], own)


def mutate_content(top: Document, choose: Choices) -> None:
    """Changes one thing. Most changes break a rule, and some only come close."""
    if not (places := list(_places(top))):
        return
    # By kind first, or the many classes would draw every mutation.
    kind = choose.pick(list(dict.fromkeys(kind for kind, _, _ in places)))
    _, holder, place = choose.pick([each for each in places if each[0] == kind])
    value = holder[place]
    is_number = kind in ("quantum", "min_tokens", BUSY_TOKENS, BUSY_FRACTION, *LIMIT_KEYS)
    move = choose.pick(("drop", "add", "shape", "scalar", "scalar", "borrow", "borrow"))
    if move == "drop":
        del holder[place]
    elif isinstance(holder, list) and move == "borrow" and isinstance(value, dict):
        holder.append(value | ({"name": "twin"} if "name" in value else {"min_tokens": "9000"}))
    elif isinstance(holder, list) and move != "shape":
        holder.insert(choose.integer(0, len(holder)), value)
    elif move == "add":
        holder[choose.pick((f"{place}s", "''", "<<", f"'{place}'"))] = value
    elif move == "shape" or not isinstance(value, str):
        holder[place] = choose.pick(ODD_SHAPES)
    elif move == "scalar":
        holder[place] = choose.pick(ODD_NUMBERS if is_number else ODD_WORDS)
    else:
        kinds = (kind, "policy_family") if "name" in kind or "family" in kind else (kind,)
        holder[place] = choose.pick([other[at] for own, other, at in places if own in kinds])


def lay_out(top: Document, choose: Choices) -> list[str]:
    """Block style down to some depth, and flow style below. What recurs may become an alias."""
    block_depth, uses_aliases = choose.pick((9, 9, 2, 1, 0)), choose.chance(50)
    values = [id(holder[place]) for _, holder, place in _places(top)]
    anchors: list[int] = []

    def inline(value: Any) -> str:
        if isinstance(value, str):
            return value
        if id(value) in anchors:
            return f"*same{anchors.index(id(value))}"
        anchor = ""
        if uses_aliases and values.count(id(value)) > 1:
            anchor = f"&same{len(anchors)} "
            anchors.append(id(value))
        if isinstance(value, list):
            return f"{anchor}[{', '.join(map(inline, value))}]"
        return f"{anchor}{{{', '.join(f'{key}: {inline(item)}' for key, item in value.items())}}}"

    def is_block(value: Any, depth: int) -> bool:
        is_shared = uses_aliases and values.count(id(value)) > 1
        return bool(value) and not isinstance(value, str) and depth < block_depth and not is_shared

    def block(value: Any, depth: int) -> Iterator[str]:
        if not is_block(value, depth):
            yield inline(value)
        elif isinstance(value, list):
            for item in value:
                first, *rest = block(item, depth + 1)
                yield from (f"- {first}", *(f"  {line}" for line in rest))
        else:
            for key, item in value.items():
                if is_block(item, depth + 1):
                    yield from (f"{key}:", *(f"  {line}" for line in block(item, depth + 1)))
                else:
                    yield f"{key}: {inline(item)}".rstrip()

    return list(block(top, 0))


def share_quanta(top: Document, choose: Choices) -> None:
    """Names quanta and refers to them. As in blocks that were copied, a name may be given again."""
    names: list[str] = []
    for kind, holder, place in _places(top):
        if kind == "quantum" and names and choose.chance(35):
            holder[place] = f"*{choose.pick(names)}"
        elif kind == "quantum":
            names.append(choose.pick(("weight", "share")))
            holder[place] = f"&{names[-1]} {choose.integer(1, 99)}"


def mutate_text(lines: list[str], choose: Choices) -> list[str]:
    """What editing and pasting do to a text. Some of it is harmless."""
    at = choose.integer(0, len(lines) - 1)
    line = lines[at]
    edits = (
        [line, line],
        ["", f"{line}  # café\N{NO-BREAK SPACE}: see #1"],
        [f"\t{line.lstrip()}"],
        [f" {line}"],
        [line.replace(": ", ":\N{NO-BREAK SPACE}", 1)],
        [line.replace(": ", ": [", 1)],
        [line.replace(": ", ": &same0 ", 1)],
        [line, "---"],
    )
    wholes = (
        ["# Routing", "---", *lines],
        [*lines, "---"],
        [*lines, "---", *lines],
        ["```yaml", *lines, "```"],
        ["Save this as policy.yaml", "```yaml", *lines, "```"],
        [*lines, "```"],
        [f"# {each}" for each in lines],
        [f"- {lines[0]}"],
    )
    return choose.pick([*([*lines[:at], *edit, *lines[at + 1 :]] for edit in edits), *wholes])
