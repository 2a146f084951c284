"""How an exported test calls a pool: through its description or, where it can, directly."""

import ast
import copy
import re

from schedref.conformance.errors import InputError
from schedref.conformance.exporting.bundle import Bundle
from schedref.conformance.exporting.subject import Subject

Function = ast.FunctionDef | ast.AsyncFunctionDef
ARGUMENTS = {
    "create": ("limit",),
    "use": ("self.pool",),
    "acquire": ("self.pool",),
    "release": ("self.pool", "held"),
    "discard": ("self.pool", "held"),
    "resize": ("self.pool", "limit"),
    "close": ("self.pool",),
    "free": ("self.pool",),
    "resource": ("held",),
}


class Calls:
    """Gives source, for use in a method of the test class."""

    def __init__(self, subject: Subject, bundle: Bundle, *, needed: set[str]) -> None:
        """`needed` is what the tests use of a description, beyond making and using a pool."""
        self._members = members = subject.members()
        text = "".join(ast.unparse(owner) for _, owner in subject.lineage())
        self.patches = bool(re.search(r"\bself\.patch\(", text))
        ways = {"create", "use"} if "use" in members else {"create", "acquire", "release"}
        if missing := sorted(ways - members.keys()):
            raise InputError(f"export does not find `{missing[0]}` in the source of {subject.name}")
        methods = [members.get(name) for name in ways | needed]
        self.subject = self.importing = ""
        if subject.is_copied and all(map(_only_statement, methods)):
            for module, owner in subject.lineage():
                for statement in (_only_statement(one) for one in owner.body if one in methods):
                    for part in ast.walk(statement) if statement else ():
                        bundle.add(module, getattr(part, "id", ""))
        else:
            self.subject, self.importing = subject.add_to(bundle)
        self.reads_timeout = self.subject and ("timeout_error" in members or "self.timeout" in text)

    def defines(self, name: str) -> bool:
        """Whether the user's class does, and not only `Pool`."""
        return name in self._members

    def is_async(self, name: str) -> bool:
        return isinstance(self._members.get(name), ast.AsyncFunctionDef)

    def call(self, name: str) -> str:
        if self.subject:
            return f"self.subject.{name}({', '.join(ARGUMENTS[name])})"
        method = copy.deepcopy(self._members[name])
        assert isinstance(method, Function)
        given = dict(zip((one.arg for one in method.args.args[1:]), ARGUMENTS[name], strict=False))
        for part in ast.walk(method):
            if isinstance(part, ast.Name):
                part.id = given.get(part.id, part.id)
        statement = ast.unparse(method.body[0])
        return statement.removeprefix("return ")

    def awaited(self, name: str) -> str:
        """A plain function that returns something may be returning an awaitable."""
        if not (self.defines(name) and (self.subject or _only_statement(self._members[name]))):
            return "pass"
        method, call = self._members[name], self.call(name)
        if self.is_async(name):
            return f"await {call}" if self.subject else call
        returns = any(isinstance(part, ast.Return) and part.value for part in ast.walk(method))
        if isinstance(method, Function) and not returns:
            return call
        return f"await self.called(lambda: {call})"


def _only_statement(method: ast.stmt | None) -> ast.stmt | None:
    """The body of a method that can stand in the place of its call."""
    if isinstance(method, Function) and len(method.body) == 1 and not method.decorator_list:
        (line,) = method.body
        is_simple = isinstance(line, ast.Expr | ast.Assign) or getattr(line, "value", None)
        names = {getattr(part, "id", "") for part in ast.walk(line)}
        return line if is_simple and not names & {"self", "super"} else None
    return None
