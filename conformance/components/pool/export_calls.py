"""How an exported test calls a pool: through its description or, where it can, directly."""

import ast
import copy
import re

from schedref.conformance.errors import InputError
from schedref.conformance.exporting.bundle import Bundle
from schedref.conformance.exporting.subject import Subject

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Calls:
    """Each attribute is source, for use in a method of the test class."""

    def __init__(
        self, subject: Subject, bundle: Bundle, *, is_plain: bool, has_server: bool
    ) -> None:
        """A plain test needs no more of the description than to create, acquire and release."""
        self._members = members = subject.members()
        text = "".join(ast.unparse(owner) for module, owner in subject.lineage())
        self.patches = bool(re.search(r"\bself\.patch\(", text))
        self.reads_timeout = "timeout_error" in members or "self.timeout" in text
        self.subject = self.importing = ""
        ways = ("create", "use") if "use" in members else ("create", "acquire", "release")
        if missing := [way for way in ways if way not in members]:
            raise InputError(f"export does not find `{missing[0]}` in the source of {subject.name}")
        if is_plain and subject.is_copied and all(_is_one_call(members[way]) for way in ways):
            for module, owner in subject.lineage():
                own = (members[way].body[0] for way in ways if members[way] in owner.body)  # type: ignore[attr-defined]
                for name in (part for line in own for part in ast.walk(line)):
                    bundle.add(module, getattr(name, "id", ""))
        else:
            self.subject, self.importing = subject.add_to(bundle)
        # What `create` returns may be a pool of connections that is to be awaited, as asyncpg's is.
        is_awaited = has_server or self.is_async("create")
        self.create = (self._awaited if is_awaited else self.call)("create", "limit")
        self.use = "use" in members and self.call("use", "self.pool")
        self.acquire, self.release, self.discard = (
            self._awaited(name, *arguments)
            if name in members and (name in ways or self.subject)
            else ""
            for name, *arguments in (
                ("acquire", "self.pool"),
                ("release", "self.pool", "held"),
                ("discard", "self.pool", "held"),
            )
        )
        self.resource = "self.subject.resource(held)" if self.defines("resource") else "held"

    def defines(self, name: str) -> bool:
        """Whether the user's class does, and not only `Pool`."""
        return name in self._members

    def is_async(self, name: str) -> bool:
        return isinstance(self._members[name], ast.AsyncFunctionDef)

    def call(self, name: str, *arguments: str) -> str:
        if self.subject:
            return f"self.subject.{name}({', '.join(arguments)})"
        method = copy.deepcopy(self._members[name])
        assert isinstance(method, Function) and isinstance(method.body[0], ast.Return | ast.Expr)
        given = dict(zip((one.arg for one in method.args.args[1:]), arguments, strict=False))
        for part in ast.walk(method):
            if isinstance(part, ast.Name):
                part.id = given.get(part.id, part.id)
        return ast.unparse(method.body[0].value or method)

    def _awaited(self, name: str, *arguments: str) -> str:
        """A plain function that returns something may be returning an awaitable."""
        method, call = self._members[name], self.call(name, *arguments)
        if self.is_async(name):
            return f"await {call}" if self.subject else call
        if isinstance(method, Function) and not _returns(method):
            return call
        return f"await self.called(lambda: {call})"


def _returns(method: ast.stmt) -> bool:
    return any(isinstance(part, ast.Return) and part.value for part in ast.walk(method))


def _is_one_call(method: ast.stmt) -> bool:
    match method:
        case ast.AsyncFunctionDef(name="create"):
            return False
        case (
            ast.FunctionDef(body=[line], decorator_list=[])
            | ast.AsyncFunctionDef(body=[line], decorator_list=[])
        ):
            uses_self = any(getattr(part, "id", "") in ("self", "super") for part in ast.walk(line))
            return isinstance(line, ast.Return | ast.Expr) and not uses_self
    return False
