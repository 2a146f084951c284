"""The capacity queue in plain words, where the phrases of its messages do not suffice."""

from schedref.conformance.component import Narrator
from schedref.invariants.fields import phrase
from schedref.invariants.text import listing
from schedref.model.capacity.messages import Config, Reply


def _config(config: Config) -> str:
    replicas = [f"{replica} (limit {limit})" for replica, limit in sorted(config.replicas.items())]
    return f"{listing(replicas) if replicas else 'no replicas'}; {phrase(config)}"


def _reply(reply: Reply) -> str:
    taken = listing(f"{n} on {replica}" for replica, n in sorted(reply.in_flight.items()) if n)
    refusal = ["refused as invalid"] * reply.invalid
    return "; ".join([*refusal, *map(phrase, reply.answers), f"in flight: {taken}"])


NARRATOR = Narrator(_config, phrase, _reply)
