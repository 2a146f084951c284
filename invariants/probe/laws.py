"""All laws of request routing."""

from schedref.invariants.bad_input import add_bad_input_law
from schedref.invariants.probe import round_laws, routing_laws  # noqa: F401
from schedref.invariants.probe.book import BOOK
from schedref.model.probe.messages import BadInput

add_bad_input_law(BOOK, BadInput)
LAWS = tuple(BOOK)
