"""What the page of an audit draws. Its size does not depend on the length of the log."""

from attrs import Factory, define

from schedref.audit.entries import Change
from schedref.model.reconciler.lifecycle import Status

POINTS_MAX = 1000
LANES_MAX = 100
LANE_CHANGES_MAX = 50


@define
class Lane:
    """One instance's changes, until the log lost sight of it."""

    changes: list[Change] = Factory(list)
    until_ms: int | None = None


@define
class Timeline:
    # The workers in each status at the end of each slice of time.
    points: dict[int, tuple[int, dict[Status, int]]] = Factory(dict)
    slice_ms: int = 1000
    lanes: dict[str, Lane] = Factory(dict)

    def count(self, time_ms: int, census: dict[Status, int]) -> None:
        if not time_ms:
            return
        self.points[time_ms // self.slice_ms] = time_ms, census
        while len(self.points) > POINTS_MAX:
            self.slice_ms *= 2
            self.points = {point[0] // self.slice_ms: point for point in self.points.values()}

    def follow(self, change: Change) -> None:
        if not change.time_ms:
            return
        if change.instance not in self.lanes and len(self.lanes) < LANES_MAX:
            self.lanes[change.instance] = Lane()
        if (lane := self.lanes.get(change.instance)) and lane.until_ms is None:
            if len(lane.changes) < LANE_CHANGES_MAX:
                lane.changes.append(change)
            else:
                lane.until_ms = change.time_ms

    def lose_sight(self, time_ms: int) -> None:
        for lane in self.lanes.values():
            lane.until_ms = lane.until_ms or time_ms
