import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]


def _eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def _gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="session")
def eventually():
    return _eventually


@pytest.fixture(scope="session")
def ends():
    """Wait until the processes with these ids are gone."""
    return lambda *pids: _eventually(lambda: all(map(_gone, pids)), 20)


class DaskCluster:
    """A real `dask scheduler` on loopback. Each `dask worker` gets folders of its own."""

    def __init__(self, folder):
        from distributed import Client

        self.folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self.scheduler = self._start(
            "scheduler", "--port=0", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={file}"
        )
        self.client = Client(scheduler_file=str(file), set_as_default=False, timeout=120)
        self.address = self.client.scheduler.address

    def add_workers(self, count, threads=1, path=ROOT):
        before = set(self.client.nthreads())
        options = [self.address, f"--nthreads={threads}", "--no-nanny"]
        started = [self._start("worker", *options, path=path) for _ in range(count)]
        _eventually(lambda: len(set(self.client.nthreads()) - before) == count, 120)
        return started

    def close(self):
        self.client.close()
        for process in self.processes:
            process.kill()
            process.wait()

    def _start(self, *arguments, path=ROOT):
        home = self.folder / str(len(self.processes))
        home.mkdir()
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1", "--no-dashboard"],
            cwd=home,
            env=os.environ | {"TMPDIR": str(home), "PYTHONPATH": str(path)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.processes.append(process)
        return process


@pytest.fixture(scope="module")
def dask_cluster(tmp_path_factory):
    pytest.importorskip("distributed")
    cluster = DaskCluster(tmp_path_factory.mktemp("dask"))
    yield cluster
    cluster.close()
