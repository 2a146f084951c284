"""All laws of request routing."""

from schedref.invariants.probe import _draw_laws, round_laws, routing_laws

LAWS = (*routing_laws.LAWS, *_draw_laws.LAWS, *round_laws.LAWS)
