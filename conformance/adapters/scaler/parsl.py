"""Parsl's `htex_auto_scale` strategy and its executor. Each worker is a block."""

from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

from parsl.executors import HighThroughputExecutor as Executor
from parsl.jobs.states import JobState, JobStatus
from parsl.jobs.strategy import Strategy
from parsl.providers import LocalProvider

from schedref.scalers import Cloud, Scaler


class HtexAutoScale(Scaler):
    name, has_slots = f"parsl {version('parsl')} htex_auto_scale", True

    def create(self, cloud: Cloud) -> Any:
        batch = LocalProvider(init_blocks=0, min_blocks=cloud.minimum, max_blocks=cloud.maximum)
        states = {True: JobState.RUNNING, False: JobState.FAILED}
        batch.submit = lambda *_: cloud.launch()
        batch.cancel = lambda jobs: [stopped is None for stopped in map(cloud.stop, jobs)]
        batch.status = lambda jobs: [JobStatus(states[job in cloud.workers]) for job in jobs]
        self.htex = Executor(provider=batch, max_workers_per_node=cloud.slots, address="127.0.0.1")
        self.htex.launch_cmd = "worker"
        strategy = Strategy(strategy="htex_auto_scale", max_idletime=cloud.delay_s)
        strategy.add_executors([self.htex])
        return strategy

    def tick(self, strategy: Any, cloud: Cloud) -> None:
        managers = [self.manager(cloud, job) for job in cloud.ready()]
        answers = {"MANAGERS": managers, "OUTSTANDING_C": cloud.demand, "CONNECTED_BLOCKS": []}
        self.htex.command_client = SimpleNamespace(run=lambda question: answers.get(str(question)))
        self.htex._tasks = range(cloud.demand)
        self.htex.poll_facade()
        strategy.strategize([self.htex])

    def manager(self, cloud: Cloud, job: int) -> dict[str, Any]:
        load = {"tasks": cloud.running(job), "idle_duration": cloud.idle_s(job)}
        return {"manager": "m", "block_id": self.htex.job_ids_to_block[job], "active": True, **load}
