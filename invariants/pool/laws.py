"""All the laws of a pool."""

from schedref.invariants.pool import connection_laws, slot_laws

LAWS = (*slot_laws.LAWS, *connection_laws.LAWS)
