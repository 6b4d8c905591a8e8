"""What only a cluster can suffer. The promises that it shares are in test_contract.py."""

import importlib.metadata
import os
import socket
import time
from pathlib import Path

import psutil
import pytest

from jupyter_dsagent.runtime.errors import DSAgentError
from jupyter_dsagent.workers import cluster, remote
from jupyter_dsagent.workers.cluster import ClusterExecutor, cluster_executor
from jupyter_dsagent.workers.executor import Job, WorkerFailure

pytestmark = pytest.mark.slow


@pytest.fixture
def dask(dask_cluster, eventually):
    """The module's scheduler, with no workers."""
    yield dask_cluster
    cluster.close_cluster_executor()
    for worker in dask_cluster.processes[1:]:
        worker.kill()
    eventually(lambda: not dask_cluster.client.nthreads())


def test_a_lost_worker_costs_only_its_job_in_flight(dask, tmp_path, eventually, ends):
    def note_and_wait(table, number):
        (tmp_path / f"{number}-{os.getppid()}-{os.getpid()}").touch()
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        return table * number

    victim, _ = dask.add_workers(2)
    executor = ClusterExecutor(dask.client, preload=())
    executor.share("ten", 10)
    futures = [executor.submit(Job(note_and_wait, "ten", n, 90)) for n in range(6)]
    [note] = eventually(lambda: list(tmp_path.glob(f"*-{victim.pid}-*")))
    victim.kill()
    assert ends(int(note.name.split("-")[2]))
    (tmp_path / "go").touch()
    assert [future.result(90) for future in futures] == [0, 10, 20, 30, 40, 50]
    assert len(list(tmp_path.glob("*-*"))) == 7
    executor.close()
    assert dask.client.status == "running"


def test_data_goes_once_to_a_worker_and_leaves_with_the_pool(dask, monkeypatch, eventually):
    [worker] = dask.add_workers(1, threads=2)
    scatter, sent = dask.client.scatter, []
    monkeypatch.setattr(dask.client, "scatter", lambda *a, **k: sent.append(1) or scatter(*a, **k))
    executor = ClusterExecutor(dask.client, preload=())
    executor.share("table", list(range(1000)))
    futures = [
        executor.submit(Job(lambda t, n: t[n], "table", n, 90, affinity=n)) for n in range(8)
    ]
    assert [future.result(90) for future in futures] == list(range(8))
    assert len(sent) == 1
    home = Path(psutil.Process(worker.pid).cwd())
    assert len(list(home.glob("dsagent-*/*.parcel"))) == 1
    executor.close()
    assert eventually(lambda: not list(home.glob("dsagent-*")))


def test_jobs_wait_for_a_replacement_but_not_for_ever(dask, monkeypatch):
    [first] = dask.add_workers(1)
    executor = ClusterExecutor(dask.address, preload=())
    executor.share("none", None)
    job = Job(lambda *_: os.getppid(), "none", None, 90)
    first.kill()
    future = executor.submit(job)
    [second] = dask.add_workers(1)
    assert future.result(90) == second.pid
    monkeypatch.setattr(remote, "EMPTY_SECONDS", 1)
    second.kill()
    with pytest.raises(WorkerFailure, match="no workers"):
        executor.submit(job).result(90)
    executor.close()


def test_other_versions_are_named_before_any_job(dask, tmp_path):
    (tmp_path / "scikit_learn-0.24.2.dist-info").mkdir()
    (tmp_path / "scikit_learn-0.24.2.dist-info" / "METADATA").write_text(
        "Name: scikit-learn\nVersion: 0.24.2\n"
    )
    dask.add_workers(1, path=tmp_path)
    ours = importlib.metadata.version("scikit-learn")
    with pytest.raises(DSAgentError, match=f"scikit-learn is {ours} here but 0.24.2 on tcp://127"):
        cluster_executor(dask.address)


def test_a_cluster_with_no_workers_says_how_to_add_them(dask):
    with pytest.raises(DSAgentError, match=f"dask worker {dask.address}"):
        cluster_executor(dask.address)


def test_a_wrong_address_is_a_clear_error(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(DSAgentError, match="No Dask scheduler answered"):
            cluster_executor(f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
    for nonsense in ("", 4):
        with pytest.raises(DSAgentError, match="address or a Client"):
            cluster_executor(nonsense)
