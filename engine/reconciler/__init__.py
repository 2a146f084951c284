"""Keeps a cluster at the size that its demand needs, one round at a time."""

from schedref.engine.reconciler._instances import Transition as Transition
from schedref.engine.reconciler._provider import Machine as Machine
from schedref.engine.reconciler._provider import Provider as Provider
from schedref.engine.reconciler._reconciler import Reconciler as Reconciler
from schedref.engine.reconciler._reconciler import RoundReport as RoundReport
