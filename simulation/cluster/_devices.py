"""A fraction of a GPU must fit on one GPU. A node goes by that, but the autoscaler only adds up."""

from collections.abc import Iterable

from schedref.model.reconciler import placement
from schedref.model.reconciler.placement import Host, Job
from schedref.model.values import UNIT

# The resources that Ray counts device by device.
DEVICES = ("GPU", "TPU", "NPU", "HPU", "neuron_cores")


def by_device(hosts: tuple[Host, ...]) -> tuple[tuple[Host, ...], tuple[Job, ...]]:
    """The hosts with only what their devices can run, and the jobs that hang for lack of one."""
    jobs = (job for host in hosts for job in host.jobs)
    if not any(job.work.resources.get(name, 0) % UNIT for job in jobs for name in DEVICES):
        return hosts, ()
    nodes = [_Node(host) for host in hosts]
    left = [node.take(job) for node, host in zip(nodes, hosts, strict=True) for job in host.jobs]
    hanging = []
    for job in _merged(left):
        for node in () if job.whole else nodes:
            job = node.take(job) if job.work.count else job
        if job.work.count:
            # A placement group starts whole or not at all.
            hanging.append(Job(job.number, job.whole) if job.whole else job)
    return tuple(node.host for node in nodes), tuple(dict.fromkeys(hanging))


def _merged(jobs: Iterable[Job]) -> list[Job]:
    merged: dict[int, Job] = {}
    for job in jobs:
        if job.work.count and job.number >= 0:
            earlier = merged[job.number].work.count if job.number in merged else 0
            merged[job.number] = job.part(job.work.count + earlier)
    return list(merged.values())


class _Node:
    def __init__(self, host: Host) -> None:
        self.host = host.running(())
        self._free = {
            name: [UNIT] * (host.group.resources.get(name, 0) // UNIT) for name in DEVICES
        }

    def take(self, job: Job) -> Job:
        """Runs as much of the job as fits, and returns the rest."""
        wanted = {name: amount for name in DEVICES if (amount := job.work.resources.get(name))}
        room = placement.room(job.work, self.host.group, self.host.free)
        for name, amount in wanted.items() if job.number >= 0 else ():
            free = self._free[name]
            whole = free.count(UNIT) // -(-amount // UNIT)
            room = min(room, whole if amount >= UNIT else sum(each // amount for each in free))
        for name, amount in wanted.items():
            for _ in range(room * -(-amount // UNIT)):
                # The fullest device that has room, as Ray picks it.
                piece, free = min(amount, UNIT), self._free[name]
                if fitting := [each for each in free if each >= piece]:
                    free[free.index(min(fitting))] -= piece
        if room:
            self.host = self.host.running((*self.host.jobs, job.part(room)))
        return job.part(job.work.count - room)
