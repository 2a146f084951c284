"""Routes requests by power of two choices, with a cache of queue lengths."""

from schedref.engine.router._router import Replica as Replica
from schedref.engine.router._router import ReplicaDied as ReplicaDied
from schedref.engine.router._router import ReplicaUnavailable as ReplicaUnavailable
from schedref.engine.router._router import Router as Router
