"""What a person types to the stepper, and the lines that it answers with."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from schedref.conformance.errors import InputError
from schedref.conformance.exploring.stepper import Stepper
from schedref.conformance.formats import codec, files
from schedref.conformance.formats.trace import write_trace
from schedref.conformance.picture import changes, fields_of
from schedref.conformance.running.run import Run
from schedref.conformance.views.story import tell
from schedref.invariants.law import Law
from schedref.invariants.text import count, listing

HELP = """\
  N               apply the command of that number
  {...}           apply any command, written as in a trace
  json N          write that command out, to copy and change
  next            apply the trace's next command
  undo [N]        take back one step, or N
  goto N          go to that step of the trace; 0 is the start
  state           the state and the possible commands
  model           the reference model's own state, field by field
  laws            which laws hold
  story           the steps so far
  save FILE       write them as a new trace (overwrite FILE replaces one)
  quit"""


def read_value(text: str, declared: Any) -> Any:
    """A config or command that was typed as JSON."""
    try:
        return codec.decode(json.loads(text), declared)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from error
    except codec.DecodeError as error:
        raise InputError(str(error)) from error


class Dialogue:
    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self._narrator = stepper.component.narrator
        self._saved: set[Path] = set()
        self._plain: dict[str, Callable[[], Iterator[str]]] = {
            "next": self._next,
            "state": self.state,
            "model": self._model,
            "laws": self._laws,
            "story": self.story,
            "help": lambda: iter(HELP.splitlines()),
        }
        self._with_argument: dict[str, Callable[[str], Iterator[str]]] = {
            "json": self._json,
            "undo": self._undo,
            "goto": self._go_to,
            "save": self._save,
            "overwrite": lambda name: self._save(name, may_replace=True),
        }

    def answer(self, line: str) -> list[str]:
        """A line that is refused raises, and changes nothing."""
        line = line.strip()
        if not line:
            return []
        if line.startswith("{"):
            return list(self._apply(read_value(line, self._stepper.component.messages.command)))
        if line[0].isdigit():
            return list(self._apply(self._option(line)))
        word, *rest = line.split(maxsplit=1)
        word = "help" if word == "?" else word.lower()
        if word in self._with_argument:
            return list(self._with_argument[word]("".join(rest)))
        if word not in self._plain:
            known = listing([*self._plain, *self._with_argument, "quit"])
            raise InputError(f"no command {word!r}; give a number, or one of: {known}")
        if rest:
            raise InputError(f"{word} takes nothing after it")
        return list(self._plain[word]())

    def story(self) -> Iterator[str]:
        return iter(tell(self._stepper.trace()).splitlines())

    def state(self) -> Iterator[str]:
        steps = len(self._stepper.run.steps)
        yield f"State after step {steps}" if steps else "State at the start"
        facts = [f"  {name}: {fact}" for name, fact in self._stepper.facts().items()]
        yield from facts or ["  empty"]
        yield from self._menu()

    def _menu(self) -> Iterator[str]:
        yield "Commands"
        scripted = self._stepper.scripted
        for number, command in enumerate(self._stepper.options(), 1):
            mark = "  (next in the trace)" if command == scripted else ""
            yield f"  {number:>2}  {self._narrator.command(command)}{mark}"

    def _option(self, text: str) -> Any:
        options, number = self._stepper.options(), _number(text)
        if not 1 <= number <= len(options):
            raise InputError(f"no command {number}; the list has {len(options)}")
        return options[number - 1]

    def _apply(self, command: Any) -> Iterator[str]:
        stepper, before = self._stepper, self._stepper.facts()
        stepper.apply(command)
        number, reply = len(stepper.run.steps), stepper.run.steps[-1].reply
        yield f"{number}. {self._narrator.command(command)}"
        if reply is not None and (words := self._narrator.reply(reply)):
            yield f"     -> {words}"
        if not (now := stepper.now).agrees and reply is not None:
            yield f"     the model: {self._narrator.reply(now.expected) or 'nothing'}"
        for change in changes(before, stepper.facts()):
            was = "" if change.before is None else f" (was: {change.before})"
            yield f"  {change.name}: {'gone' if change.after is None else change.after}{was}"
        for found in stepper.run.findings.values():
            if found.step == number:
                yield f"Breaks {found.law}"
                yield from (f"  Expected: {found.expected}", f"  Happened: {found.actual}")
        yield from self._menu()

    def _next(self) -> Iterator[str]:
        if self._stepper.scripted is None:
            raise InputError("there is no trace with a further command")
        return self._apply(self._stepper.scripted)

    def _undo(self, argument: str) -> Iterator[str]:
        self._stepper.undo(_number(argument or "1"))
        return self.state()

    def _go_to(self, argument: str) -> Iterator[str]:
        self._stepper.go_to(_number(argument))
        return self.state()

    def _json(self, argument: str) -> Iterator[str]:
        declared = self._stepper.component.messages.command
        yield json.dumps(codec.encode(self._option(argument), declared))

    def _model(self) -> Iterator[str]:
        return (
            f"  {name}: {part}" for name, part in fields_of(self._stepper.now.model_state).items()
        )

    def _laws(self) -> Iterator[str]:
        laws, run = self._stepper.component.laws, self._stepper.run
        width = max(len(law.name) for law in laws)
        return (f"  {law.level:<6} {law.name:<{width}}  {_standing(law, run)}" for law in laws)

    def _save(self, name: str, *, may_replace: bool = False) -> Iterator[str]:
        name = name.strip("\"'")
        if not name or "\0" in name:
            raise InputError("name a file, as in: save what-if.json")
        path = Path.home() / name[2:] if name.startswith("~/") else Path(name)
        files.check_writable(path)
        if path.is_file() and not may_replace and path not in self._saved:
            raise InputError(f"{path} exists; to replace it, type: overwrite {name}")
        write_trace(path, self._stepper.trace())
        self._saved.add(path)
        yield f"Saved {count(len(self._stepper.run.steps), 'step')} to {path}"


def _number(text: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text):
        raise InputError(f"expected a whole number, found {text!r}")
    return int(text)


def _standing(law: Law, run: Run) -> str:
    if found := next((one for one in run.findings.values() if one.law == law.name), None):
        return f"BROKEN at step {found.step}: {found.actual}"
    if missing := law.needs - run.target.features:
        return f"skipped: needs {listing(sorted(missing))}"
    if tested := run.exercised[law.name]:
        return f"holds, tested at {count(tested, 'step')}"
    return "not tested yet"
