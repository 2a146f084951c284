import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

CHECK = [sys.executable, "-m", "schedref.cli.main", "check", "delay", "--json", "report.json"]
# It notes its own process and the one that drives it, and breaks a law now and then.
WATCHED = """
class Mine(Adapter):
    def __init__(self):
        self.cases = 0
        print(os.getpid(), os.getppid(), file=open("pids", "a"), flush=True)

    def reset(self, config):
        super().reset(config)
        self.cases += 1
        if self.cases == 20 and os.path.exists("lose-a-worker"):
            self.lose_a_worker(referee=int(open("lose-a-worker").read()))
        if self.cases == 400:
            open("busy", "w")

    def lose_a_worker(self, referee):
        # A worker is a child of the referee, and the parent of this process.
        status = open(f"/proc/{os.getppid()}/stat").read().rpartition(") ")[2].split()
        if int(status[1]) == referee:
            os.remove("lose-a-worker")
            os.kill(os.getppid(), signal.SIGKILL)

    def step(self, command):
        return {"replicas": 99} if command["replicas"] == 6 else super().step(command)
"""


def written(folder):
    return {path.name: path.read_text() for path in folder.rglob("*.json")}


def test_the_same_seed_gives_the_same_files_in_any_processes(tmp_path):
    def run(seed, hash_seed, *options):
        (folder := tmp_path / hash_seed).mkdir()
        target = ["--target", "fault:keeps-wait-on-reversal", "--cases", "150", "--seed", seed]
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        assert subprocess.run([*CHECK, *target, *options], cwd=folder, env=environment).returncode
        return written(folder)

    assert run("7", "1") == run("7", "2", "--workers", "3") != run("8", "3")


def test_a_lost_worker_costs_no_result(schedref, adapters, tmp_path, all_gone):
    adapters(WATCHED)
    arguments = (*CHECK[3:], "--target", "mine:Mine", "--cases", 100)
    assert schedref(*arguments).exit_code == 1
    alone = written(tmp_path)
    (tmp_path / "lose-a-worker").write_text(str(os.getpid()))
    assert schedref(*arguments, "--workers", 2).exit_code == 1
    assert not (tmp_path / "lose-a-worker").exists()
    assert written(tmp_path) == alone


@pytest.mark.parametrize(
    ("workers", "number"), [("1", signal.SIGINT), ("2", signal.SIGINT), ("2", signal.SIGKILL)]
)
def test_stopping_leaves_no_process(adapters, tmp_path, eventually, all_gone, workers, number):
    adapters(WATCHED)
    options = ["--target", "mine:Mine", "--budget", "600", "--workers", workers]
    with subprocess.Popen(
        [*CHECK, *options], cwd=tmp_path, stderr=subprocess.PIPE, start_new_session=True
    ) as process:
        try:
            eventually((tmp_path / "busy").exists)
        finally:
            os.killpg(process.pid, number)
        complaints = process.stderr.read()
    assert all_gone(tmp_path / "pids")
    if number == signal.SIGINT:
        assert (process.returncode, complaints) == (130, b"Interrupted.\n")
        report = json.loads((tmp_path / "report.json").read_text())
        assert report["interrupted"] is True
        assert report["components"]["delay"]["steps"] > 0


def test_an_interrupted_shrink_still_reports_its_finding(schedref, tmp_path, monkeypatch):
    def interrupted(*arguments, **keywords):
        raise KeyboardInterrupt

    monkeypatch.setattr("schedref.conformance.checking.counterexamples.shrink", interrupted)
    done = schedref(*CHECK[3:], "--target", "fault:counts-passes", "--write-known-failing", "list")
    results = json.loads((tmp_path / "report.json").read_text())["results"]
    [trace] = [path for result in results for path in result["traces"]]
    assert done.exit_code == 130
    assert schedref("replay", trace, "--target", "fault:counts-passes").exit_code == 1
    assert not (tmp_path / "list").exists()


def test_a_wrong_cluster_address_fails_at_once(schedref):
    assert schedref("check", "delay", "--cluster", "no-port").exit_code == 2
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = schedref("check", "delay", "--cluster", f"127.0.0.1:{deaf.getsockname()[1]}")
    assert done.exit_code == 3
    assert "no Ray cluster answers" in done.stderr


@pytest.mark.live
def test_a_campaign_on_a_ray_cluster(run_live):
    run_live(Path(__file__).parents[2] / "live" / "campaign.py")
