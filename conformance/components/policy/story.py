"""The policy file in plain words."""

from schedref.conformance.component import Narrator
from schedref.invariants.fields import phrase
from schedref.invariants.policy.words import said
from schedref.invariants.text import count
from schedref.model.policy.messages import Classify, Command, Config, Describe, Load


def _config(config: Config) -> str:
    busy = config.fallback_busy_millionths
    threshold = "" if busy is None else f", busy above fraction {busy / 10**6:g}"
    return f"no file, and a fallback class that is {config.fallback_policy}{threshold}"


def _load(load: Load) -> str:
    if load.lines is None:
        return "a file that does not exist is loaded"
    habits: list[str] = [load.encoding] * (load.encoding != "utf-8")
    habits += [f"{load.line_end.upper()} line ends"] * (load.line_end != "lf")
    habits += [count(load.trailing_spaces, "trailing space")] * (load.trailing_spaces > 0)
    saved = f" ({', '.join(habits)})" if habits else ""
    text = " ".join(f"⟨{number}⟩ {line}" for number, line in enumerate(load.lines, 1))
    return f"a file{saved} is loaded: {text or 'it is empty'}"


def _command(command: Command) -> str:
    if isinstance(command, Load):
        return _load(command)
    if not isinstance(command, Describe | Classify):
        return phrase(command)
    model = "no model in particular" if command.model is None else f"model {command.model}"
    if isinstance(command, Describe):
        return f"the classes for {model} are listed"
    size = count(command.uncached_tokens, "uncached token")
    return f"a request of {size} for {model} names {command.requested or 'no class'}"


NARRATOR = Narrator(_config, _command, said)
