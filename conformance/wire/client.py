"""The referee's side of the wire protocol."""

import json
import reprlib
import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

from attrs import Factory, frozen

from schedref.conformance.component import Component
from schedref.conformance.errors import CRASH, HANG, CannotJudge, NotOffered, TargetFailed
from schedref.conformance.formats import codec
from schedref.conformance.target import Target
from schedref.conformance.wire import lines, messages
from schedref.conformance.wire.child import FAREWELL_SECONDS, Child
from schedref.conformance.wire.server import PROTOCOL
from schedref.invariants.text import listing

STARTUP_SECONDS = 20.0
METER_SECONDS = 120.0
MESSAGE_CHARACTERS_MAX = 2000
# Commands, and replies, of whole cases.
REMEMBERED = 10_000

Expected = TypeVar("Expected")

_encode_question = codec.encoder(messages.Question)
_decode_answer = codec.decoder(messages.Answer)


@frozen
class Program:
    """How to start a target. `name` stands for it until it has named itself."""

    arguments: Sequence[str]
    name: str
    environment: Mapping[str, str] = Factory(dict)
    # How long hello and reset may take. After a slow hello, the first reset gets less.
    startup_seconds: float = Factory(lambda: STARTUP_SECONDS)
    # Whether it is a Python adapter inside our own host, which can tell what lines it ran.
    is_our_host: bool = False


class Conversation:
    """One process, from its welcome until it is closed. Any failure closes it."""

    def __init__(self, program: Program, components: Sequence[str]) -> None:
        self.name = program.name
        self.is_open = True
        self.is_measured = False
        self._startup_seconds = program.startup_seconds
        self._started_at = time.monotonic()
        self._next_id = 0
        self._child = Child(program.arguments, program.environment)
        try:
            self.welcome = self._prepare(messages.Welcome, messages.Hello, PROTOCOL, components)
        except BaseException:
            self.close(0)
            raise
        self.name = self.welcome.name[:MESSAGE_CHARACTERS_MAX] or self.name
        if self.welcome.protocol != PROTOCOL:
            raise self.give_up(f"it speaks protocol {self.welcome.protocol}, and we {PROTOCOL}")

    def refusal(self, component: str) -> NotOffered | None:
        if component in self.welcome.components:
            return None
        offer = f"it offers {listing(self.welcome.components)}"
        reason = self.welcome.unavailable.get(component, offer)[:MESSAGE_CHARACTERS_MAX]
        return NotOffered(f"{self.name} cannot be judged as {component}: {reason}")

    def reset(self, component: str, config: Any) -> None:
        self._prepare(messages.Ready, messages.Reset, component, config)
        self.forget_log()

    def forget_log(self) -> None:
        self._child.case_log = b""

    def read_log(self) -> str:
        return self._child.case_log.decode(errors="replace")

    def step(self, command: Any, wait_seconds: float) -> Any:
        return self._ask(wait_seconds, messages.Reply, messages.Step, command).reply

    def close(self, farewell_seconds: float = FAREWELL_SECONDS) -> int | None:
        """Its exit status, unless it was closed before."""
        if not self.is_open:
            return None
        self.is_open = False
        return self._child.stop(farewell_seconds)

    def give_up(self, cause: str) -> CannotJudge:
        self.close()
        log = f"\nIts standard error ends with:\n{self._child.log}" if self._child.log else ""
        return CannotJudge(f"{self.name} cannot be judged: {cause[:MESSAGE_CHARACTERS_MAX]}{log}")

    def _prepare(self, expected: type[Expected], kind: type, *fields: Any) -> Expected:
        """Outside a step, a hang or a crash says nothing about the implementation."""
        wait = self._startup_seconds
        if self._next_id == 1:
            wait = max(wait / 4, round(wait - (time.monotonic() - self._started_at), 1))
        try:
            return self._ask(wait, expected, kind, *fields)
        except TargetFailed as failure:
            cause = f"it did not answer {kind.__name__.lower()}: {failure.message}"
            if failure.kind == HANG:
                cause += "; does it end each answer with a newline, and flush?"
            raise self.give_up(cause) from failure

    def _ask(self, wait: float, expected: type[Expected], kind: type, *fields: Any) -> Expected:
        question = kind(self._next_id, *fields)
        self._next_id += 1
        answer = self._decode(self._exchange(question, wait))
        if isinstance(answer, messages.Error):
            raise self.give_up(answer.message)
        if answer.id != question.id:
            raise self.give_up(f"it answered message {question.id} with id {answer.id}")
        if isinstance(answer, messages.Crash):
            self.close()
            raise TargetFailed(CRASH, answer.message[:MESSAGE_CHARACTERS_MAX])
        if not isinstance(answer, expected):
            wanted, found = expected.__name__.lower(), type(answer).__name__.lower()
            raise self.give_up(f'expected a message of type "{wanted}", found "{found}"')
        return answer

    def _exchange(self, question: messages.Question, wait: float) -> bytes:
        if not self.is_open:
            raise CannotJudge(f"{self.name} needs a reset")
        line = json.dumps(_encode_question(question)).encode() + b"\n"
        try:
            return self._child.exchange(line, wait)
        except TimeoutError:
            self.close(0)
            raise TargetFailed(HANG, f"no reply within {wait:g} s") from None
        except EOFError:
            ending = f"the process ended with status {self.close()}"
            if self._child.last_words:
                ending += f": {self._child.last_words}"
            raise TargetFailed(CRASH, ending) from None
        except CannotJudge as error:
            raise self.give_up(str(error)) from error

    def _decode(self, line: bytes) -> messages.Answer:
        try:
            answer: messages.Answer = _decode_answer(json.loads(line))
        except (ValueError, RecursionError):
            shown = reprlib.repr(line.decode(errors="replace"))
            raise self.give_up(f"it wrote {shown}, which is not JSON; log to stderr") from None
        except codec.DecodeError as error:
            raise self.give_up(f"its message does not fit the protocol: {error}") from error
        return answer


class WireTarget(Target):
    """One component of a child process, which is started again after a hang or a crash."""

    def __init__(self, component: Component, program: Program) -> None:
        self._component = component
        self._program = program
        self._is_recording = False
        self._meter_settings: Sequence[Any] | None = None
        self._last_config: Any = None
        self._encode_config = codec.encoder(component.wire_messages.config)
        self._encode_command = codec.encoder(component.wire_messages.command)
        self._decode_reply = codec.decoder(component.wire_messages.reply)
        self._as_text = lru_cache(REMEMBERED)(lambda one: json.dumps(self._encode_command(one)))
        self._read_reply = lru_cache(REMEMBERED)(lambda text: self._decode_reply(json.loads(text)))
        self._conversation = self._start()
        self.name = self._conversation.name
        self.python = self._conversation.welcome.python[:MESSAGE_CHARACTERS_MAX]
        declared = self._conversation.welcome.components[component.name]
        self.features = component.features_of(declared)

    def reset(self, config: Any) -> None:
        if not self._conversation.is_open:
            self._conversation = self._start()
        self._last_config = config
        self._conversation.reset(self._component.name, self._encode_config(config))
        if self._meter_settings and not self._conversation.is_measured:
            self._ask_host({**lines.MEASURE, "settings": self._meter_settings})
            self._conversation.is_measured = True
            # What a reset runs is judged code too.
            self.reset(config)
        if self._is_recording:
            self._conversation.step(lines.START, self.timeout_seconds)

    def step(self, command: Any) -> Any:
        plain = self._encode_command(command)
        reply = self._conversation.step(plain, self.wait_seconds)
        try:
            return self._decode_reply(reply)
        except codec.DecodeError as error:
            raise self._conversation.give_up(
                f"its reply does not fit the schema: {error}\nThe command: {json.dumps(plain)}"
            ) from error

    def replies(self, config: Any, commands: Sequence[Any]) -> list[Any]:
        """Our own host takes the case in one message, once a reset has chosen the component."""
        is_watched = self._is_recording or self._meter_settings
        is_ready = self._conversation.is_open and self._last_config is not None
        if is_watched or not (self._program.is_our_host and is_ready):
            return super().replies(config, commands)
        case = ",".join([json.dumps(self._encode_config(config)), *map(self._as_text, commands)])
        self._conversation.forget_log()
        texts = self._conversation.step(lines.RUN_CASE | {"case": f"[{case}]"}, self.wait_seconds)
        try:
            return [*map(self._read_reply, texts.splitlines())]
        except codec.DecodeError:
            # Step by step, the error names its command.
            return super().replies(config, commands)

    def close(self) -> None:
        self._conversation.close()

    def renew(self) -> None:
        self.close()

    def read_log(self) -> str:
        return self._conversation.read_log()

    def sources(self) -> dict[str, str]:
        if not self._program.is_our_host:
            return {lines.COMMAND: shlex.join(self._program.arguments)}
        if self._last_config is None:
            return {}
        self.reset(self._last_config)
        return dict(self._ask_host(lines.READ_SOURCES))

    @contextmanager
    def recording(self) -> Iterator[Callable[[], Any] | None]:
        if not self._program.is_our_host:
            yield None
            return
        self._is_recording = True
        try:
            yield lambda: self._conversation.step(lines.READ, self.timeout_seconds)
        finally:
            self._is_recording = False

    def measure(self, settings: Sequence[Any]) -> None:
        """Our own host then measures branches, in this process and in any that follows it."""
        self._meter_settings = settings

    def read_branches(self) -> Any:
        """Ends the measuring. None if no case has run."""
        if self._last_config is None:
            return None
        self.reset(self._last_config)
        self._meter_settings = None
        return self._ask_host(lines.READ_BRANCHES)

    def _ask_host(self, command: Any) -> Any:
        try:
            return self._conversation.step(command, METER_SECONDS)
        except TargetFailed as failure:
            raise self._conversation.give_up(f"measuring it failed: {failure.message}") from failure

    def _start(self) -> Conversation:
        conversation = Conversation(self._program, [self._component.name])
        if refusal := conversation.refusal(self._component.name):
            conversation.close()
            raise refusal
        return conversation
