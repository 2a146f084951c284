"""Decides which machines to launch and which workers to stop, as Ray's autoscaler does."""

from schedref.engine.scheduler._scheduler import DemandScheduler as DemandScheduler
from schedref.engine.scheduler._values import Cause as Cause
from schedref.engine.scheduler._values import Demand as Demand
from schedref.engine.scheduler._values import Gang as Gang
from schedref.engine.scheduler._values import NodeType as NodeType
from schedref.engine.scheduler._values import Plan as Plan
from schedref.engine.scheduler._values import Strategy as Strategy
from schedref.engine.scheduler._values import Unplaced as Unplaced
from schedref.engine.scheduler._values import Worker as Worker
