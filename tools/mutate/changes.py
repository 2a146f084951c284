"""The small wrong changes that can be made to a source file."""

import ast
import copy
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from types import CodeType
from typing import Any

COMPARISONS: dict[type, tuple[type, ...]] = {
    ast.Lt: (ast.LtE, ast.GtE),
    ast.LtE: (ast.Lt, ast.Gt),
    ast.Gt: (ast.GtE, ast.LtE),
    ast.GtE: (ast.Gt, ast.Lt),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
}
OPERATORS: dict[type, type] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.FloorDiv,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mult,
    ast.Mod: ast.FloorDiv,
    ast.Pow: ast.Mult,
    ast.LShift: ast.RShift,
    ast.RShift: ast.LShift,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
    ast.And: ast.Or,
    ast.Or: ast.And,
}
FUNCTIONS = {"min": "max", "max": "min", "any": "all", "all": "any"}
DELETED = (ast.Expr, ast.AugAssign, ast.Delete, ast.Raise, ast.Break, ast.Continue)
SCOPES = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
# Types, decorators and the wording of errors decide nothing.
FIELDS_LEFT_ALONE = {"annotation", "returns", "decorator_list", "bases", "exc", "cause"}
CHARACTERS_SHOWN = 120
RARE, LATE = 7919, 100_000
# These read files, check values and word explanations.
INTERFACE_FILES = {"_yaml.py", "policy_file.py", "_inputs.py", "_explanations.py"}
CHECKS = ("TypeError", "ValueError", "non_negative", "whole_number", "checked_")


@dataclass(frozen=True, eq=False)
class Mutant:
    """`name` says what changes, in words that stay the same when lines move."""

    path: Path
    name: str
    # The lines of its statement, without any block below it.
    lines: range
    tree: ast.Module
    node: Any
    replacement: Any
    is_interface: bool
    # For one that tests cannot find: what takes the place of `replacement` to be wrong always.
    blatant: Any = None

    def code(self) -> CodeType:
        tree = copy.deepcopy(self.tree, {id(self.node): self.replacement})
        return compile(ast.fix_missing_locations(tree), self.path, "exec")


def mutants_of(path: Path, *, is_model: bool = False) -> Iterator[Mutant]:
    tree = ast.parse(path.read_bytes())
    seen: Counter[str] = Counter()
    for *above, node in _lineages([tree]):
        for replacement in chain(_replacements(node), _of_models(node) if is_model else ()):
            scope = ".".join(each.name for each in above if isinstance(each, SCOPES)) or "module"
            context = f" in {_show(above[-1])}" if isinstance(node, ast.Constant) else ""
            name = f"{scope}: {_show(node)} -> {_show(replacement)}{context}"
            seen[name] += 1
            name += f" ({seen[name]})" if seen[name] > 1 else ""
            ast.copy_location(replacement, node)
            lineage = [*above, node]
            is_interface = path.name in INTERFACE_FILES or _is_interface(lineage)
            yield Mutant(path, name, _lines(lineage), tree, node, replacement, is_interface)


def rare_mutants_of(path: Path) -> Iterator[Mutant]:
    """A number that is passed or added is one too large, but only if it is `RARE`."""
    tree = ast.parse(path.read_bytes())
    for lineage in _lineages([tree]):
        match node := lineage[-1]:
            case ast.FunctionDef(args=ast.arguments(args=plain, kwonlyargs=keywords)):
                for one in (*plain, *keywords):
                    if getattr(one.annotation, "id", "") in ("int", "float"):
                        texts = f"{one.arg} += {one.arg} == {RARE}", f"{one.arg} += 1"
                        yield _hidden(path, lineage, *(_beginning(node, text) for text in texts))
            case ast.AugAssign(op=ast.Add() | ast.Sub(), value=ast.Name() | ast.Attribute()):
                number = ast.unparse(node.value)
                texts = f"{number} + ({number} == {RARE})", f"{number} + 1"
                values = (ast.parse(text, mode="eval").body for text in texts)
                yield _hidden(path, lineage, *(_but(node, value=value) for value in values))


# A method that does nothing returns an empty one of these, since None would only crash its caller.
EMPTY_RESULTS = ("bool", "int", "float", "list", "dict", "set")


def late_mutants_of(path: Path, public: Collection[str]) -> Iterator[Mutant]:
    """A method does nothing from its `LATE`th call on. A `public` class counts in its object."""
    tree = ast.parse(path.read_bytes())
    for lineage in _lineages([tree]):
        match lineage:
            case [_, ast.ClassDef(name=owner), ast.FunctionDef() | ast.AsyncFunctionDef() as node]:
                held = "vars(self)" if owner in public else "globals()"
                counts = f"{held}['calls'] = {held}.get('calls', 0) + 1"
                kind = ast.unparse(node.returns or ast.Constant(None)).partition("[")[0]
                leaves = f"return {kind}()" if kind in EMPTY_RESULTS else "return"
                texts = f"{counts}\nif {held}['calls'] >= {LATE}: {leaves}", leaves
                if node.name != "__init__":
                    yield _hidden(path, lineage, *(_beginning(node, text) for text in texts))


def _beginning(function: Any, statements: str) -> Any:
    return _but(function, body=[*ast.parse(statements).body, *function.body])


def _hidden(path: Path, lineage: list[Any], replacement: Any, blatant: Any) -> Mutant:
    tree, *_, node = lineage
    name = f"{_show(node)}: {_show(getattr(replacement, 'body', [replacement])[0])}"
    is_interface = path.name in INTERFACE_FILES or _is_interface(lineage)
    return Mutant(path, name, _lines(lineage), tree, node, replacement, is_interface, blatant)


def edited(path: Path, old: str, new: str) -> Mutant:
    """The mutant that has the expression `new` in place of the first `old`."""
    tree = ast.parse(path.read_bytes())
    for lineage in _lineages([tree]):
        if isinstance(node := lineage[-1], ast.expr) and ast.unparse(node) == old:
            replacement = ast.copy_location(ast.parse(new, mode="eval").body, node)
            name = f"`{old}` -> `{new}`"
            return Mutant(path, name, _lines(lineage), tree, node, replacement, False)
    raise LookupError(f"{path} has no {old}")


def _is_interface(lineage: list[Any]) -> bool:
    """Defaults, fields and checks of arguments. It goes by the source alone, never by a fate."""
    return any(
        isinstance(child, ast.arguments)
        or (isinstance(parent, ast.ClassDef) and isinstance(child, ast.AnnAssign))
        or _only_checks(child)
        for parent, child in pairwise(lineage)
    )


def _only_checks(node: Any) -> bool:
    match node:
        case ast.If(body=body, orelse=[]):
            return all(map(_only_checks, body))
        case (
            ast.Raise(exc=value)
            | ast.Expr(value)
            | ast.Assign(targets=[ast.Name() | ast.Tuple()], value=value)
        ):
            return _only_checks(value)
        case ast.Tuple(elts=[_, *_] as parts):
            return all(map(_only_checks, parts))
        case ast.Call(func=ast.Name(name)):
            return name.startswith(CHECKS)
    return False


def _lineages(lineage: list[Any]) -> Iterator[list[Any]]:
    """Each node that may be changed, after its ancestors."""
    yield lineage
    for field, value in ast.iter_fields(lineage[-1]):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in FIELDS_LEFT_ALONE:
                yield from _lineages([*lineage, child])


def _replacements(node: Any) -> Iterator[Any]:
    if isinstance(node, ast.Compare):
        for at, operator in enumerate(node.ops):
            for other in COMPARISONS[type(operator)]:
                yield _but(node, ops=[*node.ops[:at], other(), *node.ops[at + 1 :]])
    if isinstance(node, (ast.BinOp, ast.BoolOp, ast.AugAssign)) and type(node.op) in OPERATORS:
        yield _but(node, op=OPERATORS[type(node.op)]())
    if isinstance(node, ast.UnaryOp):
        yield copy.copy(node.operand)
    if isinstance(node, ast.IfExp):
        yield from (copy.copy(node.body), copy.copy(node.orelse))
    if isinstance(node, ast.If) and ast.unparse(node.test) != "TYPE_CHECKING":
        yield _but(node, test=ast.Constant(False))
    if isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
        yield ast.Constant(not node.value if isinstance(node.value, bool) else node.value + 1)
    if isinstance(node, ast.Call) and (other_name := FUNCTIONS.get(getattr(node.func, "id", ""))):
        yield _but(node, func=ast.Name(other_name, ast.Load()))
    if _has_effect(node):
        yield ast.Pass()


def _of_models(node: Any) -> Iterator[Any]:
    """A model changes no value in place, so it has no assignment to lose. It loses an update."""
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "evolve":
        for lost in node.keywords:
            yield _but(node, keywords=[each for each in node.keywords if each is not lost])
    if isinstance(node, ast.Constant) and type(node.value) is int:
        yield ast.Constant(10**9)
    if isinstance(node, ast.comprehension) and node.ifs:
        yield _but(node, ifs=[])


def _has_effect(node: Any) -> bool:
    if isinstance(node, ast.Assign):
        return any(isinstance(each, (ast.Attribute, ast.Subscript)) for each in node.targets)
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return isinstance(node, DELETED) and not is_docstring


def _but(node: Any, **fields: Any) -> Any:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _lines(lineage: list[Any]) -> range:
    statement: Any = next(each for each in reversed(lineage) if isinstance(each, ast.stmt))
    last = statement.body[0].lineno - 1 if hasattr(statement, "body") else statement.end_lineno
    return range(statement.lineno, max(last, statement.lineno) + 1)


def _show(node: Any) -> str:
    text = ast.unparse(node).partition("\n")[0]
    return f"`{text if len(text) <= CHARACTERS_SHOWN else text[:CHARACTERS_SHOWN] + '...'}`"
