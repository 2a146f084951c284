"""All laws of request routing."""

from schedref.invariants.probe import round_laws, routing_laws

LAWS = (*routing_laws.LAWS, *round_laws.LAWS)
