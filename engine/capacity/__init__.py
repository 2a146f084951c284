"""Limits the requests on each replica."""

from schedref.engine.capacity._queue import CapacityQueue as CapacityQueue
from schedref.engine.capacity._queue import Token as Token
