"""What every executor promises. Each test runs against local workers and against Dask."""

import os
import sys
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait

import cloudpickle
import numpy as np
import psutil
import pytest

from jupyter_dsagent.workers.cluster import ClusterExecutor
from jupyter_dsagent.workers.executor import Job, WorkerFailure
from jupyter_dsagent.workers.local import LocalExecutor

cloudpickle.register_pickle_by_value(sys.modules[__name__])

PATIENCE = 90
SPAWN = "import subprocess, sys\nchild = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(200)'])\n"  # noqa: E501


@pytest.fixture(scope="module", params=["local", pytest.param("dask", marks=pytest.mark.slow)])
def make(request):
    if request.param == "local":
        return lambda: LocalExecutor(2, 0.25, preload=())
    cluster = request.getfixturevalue("dask_cluster")
    cluster.add_workers(2)
    return lambda: ClusterExecutor(cluster.address, 0.25, preload=())


@pytest.fixture(scope="module")
def pool(make):
    executor = make()
    yield executor
    executor.close()


@pytest.fixture
def executor(pool):
    pool.share("table", [1, 2, 3])
    return pool


def run_cell(table, source):
    namespace = {"table": table}
    exec(compile(source, "<model/mine>", "exec"), namespace)
    return namespace.get("result")


def cell(source, seconds=PATIENCE, shared="table", **details):
    return Job(run_cell, shared, source, seconds, **details)


def result(executor, source, **details):
    return executor.submit(cell(source, **details)).result(PATIENCE)


class Gate:
    """A job that says who runs it, and holds its worker until it is opened."""

    def __init__(self, executor, path, eventually, before="pids = []\n", **details):
        self.path = path
        source = (
            f"{before}import os, pathlib, time\npath = pathlib.Path({str(path)!r})\n"
            "path.write_text(' '.join(map(str, [os.getpid(), *pids])))\n"
            "while path.exists(): time.sleep(0.01)"
        )
        self.future = executor.submit(cell(source, **details))
        self.pids = eventually(lambda: path.exists() and list(map(int, path.read_text().split())))

    def open(self):
        self.path.unlink()
        self.future.result(PATIENCE)


@pytest.fixture
def gate(tmp_path, eventually):
    return lambda executor, name, **details: Gate(executor, tmp_path / name, eventually, **details)


def test_a_job_runs_elsewhere_on_the_shared_value(executor):
    offset = 10
    job = Job(lambda table, n: (sum(table) * n + offset, os.getpid()), "table", 2, PATIENCE)
    total, pid = executor.submit(job).result(PATIENCE)
    assert (total, executor.slots) == (22, 2)
    assert pid != os.getpid()


def test_an_ordinary_exception_comes_back_as_it_is(executor):
    with pytest.raises(KeyError) as caught:
        result(executor, "{}['age']")
    assert caught.value.args == ("age",)


def test_an_exception_that_cannot_travel_keeps_its_words(executor):
    with pytest.raises(WorkerFailure, match="ValueError: <generator"):
        result(executor, "raise ValueError(n for n in table)")


def test_a_result_that_cannot_travel_is_an_error(executor):
    with pytest.raises(TypeError, match="generator"):
        result(executor, "result = (n for n in table)")


@pytest.mark.parametrize(
    ("line", "seconds", "cause"),
    [
        ("while True: pass", 0.5, "time limit of 0.5 s"),
        ("sum(range(10**15))", 0.5, "time limit of 0.5 s"),
        ("sys.exit(4)", PATIENCE, r"SystemExit\(4\)"),
        ("raise KeyboardInterrupt", PATIENCE, "KeyboardInterrupt"),
        ("os._exit(7)", PATIENCE, "status 7"),
        ("faulthandler._sigsegv()", PATIENCE, "segmentation fault"),
        ("os.abort()", PATIENCE, "aborted"),
        ("hoard = b'x' * 400_000_000; time.sleep(80)", PATIENCE, "memory limit of 0.25 GiB"),
    ],
)
def test_a_fatal_job_fails_alone_with_cause_and_line(executor, gate, line, seconds, cause):
    neighbour = gate(executor, "neighbour")
    with pytest.raises(WorkerFailure, match=rf"{cause}.* at line 2 of model/mine"):
        result(executor, f"import faulthandler, os, sys, time\n{line}", seconds=seconds)
    assert result(executor, "result = table") == [1, 2, 3]
    neighbour.open()


def test_the_time_limit_holds_when_the_job_disarms_it(executor):
    source = "import faulthandler, time\nfaulthandler.cancel_dump_traceback_later()\ntime.sleep(80)"
    with pytest.raises(WorkerFailure, match="time limit"):
        result(executor, source, seconds=0.2)


def test_the_memory_of_children_counts(executor):
    program = 'import time; x = b"x" * 400_000_000; time.sleep(80)'
    with pytest.raises(WorkerFailure, match="memory limit"):
        result(
            executor, f"import subprocess, sys; subprocess.run([sys.executable, '-c', {program!r}])"
        )


def test_output_goes_nowhere_and_input_is_empty(executor, capfd):
    flood = "import os\nfor _ in range(200): print('x' * 99999); os.write(2, b'y' * 99999)\ninput()"
    with pytest.raises(EOFError):
        result(executor, flood)
    assert capfd.readouterr() == ("", "")


def test_children_do_not_outlive_their_job(executor, ends):
    assert ends(result(executor, SPAWN + "result = child.pid"))


def test_urgent_jobs_run_first_and_equals_in_order(executor, gate):
    first, second = gate(executor, "first"), gate(executor, "second")
    source = "import time; result = time.time_ns()"
    futures = [executor.submit(cell(source, priority=n)) for n in (2, 1, 2, 0, 1)]
    first.open()
    started = [future.result(PATIENCE) for future in futures]
    second.open()
    assert list(np.argsort(started)) == [3, 1, 4, 0, 2]


def test_a_job_goes_to_its_own_worker_when_that_is_free(executor, gate, eventually):
    gates = [gate(executor, name) for name in "ab"]
    for held in gates:
        held.open()
    met = {0: [], 1: []}
    for affinity in (0, 1, 3, 2, 2, 1):
        eventually(lambda: len(executor._free) == 2)
        met[affinity % 2].append(
            result(executor, "import os; result = os.getpid()", affinity=affinity)
        )
    assert sorted(met.values()) == sorted(held.pids * 3 for held in gates)


def test_cancel_drops_queued_jobs_and_kills_running_ones(executor, gate, ends, tmp_path):
    doomed = gate(executor, "doomed", before=SPAWN + "pids = [child.pid]\n")
    spared = gate(executor, "spared")
    dropped, queued = (executor.submit(cell(f"open({str(tmp_path / 'ran')!r}, 'w')")) for _ in "ab")
    assert dropped.cancel()
    executor.cancel([doomed.future, queued])
    assert not wait([doomed.future, dropped, queued], PATIENCE).not_done
    with pytest.raises(CancelledError):
        doomed.future.result()
    assert ends(*doomed.pids)
    spared.open()
    assert result(executor, "result = 5") == 5
    assert not (tmp_path / "ran").exists()


def test_a_value_is_loaded_once_per_worker(executor):
    class Stamp:
        def __reduce__(self):
            return time.time_ns, ()

    executor.share("stamp", Stamp())
    source = "import os; result = os.getpid(), table"
    futures = [executor.submit(cell(source, shared="stamp", affinity=n)) for n in range(12)]
    seen = {future.result(PATIENCE) for future in futures}
    assert len(seen) == len({pid for pid, _ in seen})


def test_a_value_that_cannot_be_loaded_says_why_each_time(executor):
    class Broken:
        def __reduce__(self):
            return __import__, ("no_such_helpers",)

    executor.share("broken", Broken())
    for _ in range(3):
        with pytest.raises(ModuleNotFoundError, match="no_such_helpers"):
            result(executor, "", shared="broken")


def test_a_table_over_the_memory_limit_is_mapped_not_copied(executor):
    if not hasattr(psutil.Process().memory_info(), "shared"):
        pytest.skip("this system does not tell mapped memory apart")
    executor.share("big", np.ones(36_000_000))
    source = "import time; result = table.sum(); time.sleep(0.3)"
    assert result(executor, source, shared="big") == 36_000_000


def test_old_keys_go_but_queued_jobs_keep_theirs(executor, gate):
    gates = [gate(executor, name) for name in "ab"]
    futures = []
    for number in range(7):
        executor.share(f"key {number}", number)
        futures.append(executor.submit(cell("result = table", shared=f"key {number}")))
    for held in gates:
        held.open()
    assert [future.result(PATIENCE) for future in futures] == list(range(7))
    with pytest.raises(KeyError, match="key 0"):
        executor.submit(cell("", shared="key 0"))


def test_many_threads_may_submit(executor):
    with ThreadPoolExecutor(6) as threads:
        squares = threads.map(lambda n: result(executor, f"result = {n} ** 2"), range(40))
        assert list(squares) == [n**2 for n in range(40)]


def test_close_ends_jobs_workers_and_their_children(make, gate, ends):
    executor = make()
    executor.share("table", None)
    gates = [gate(executor, name, before=SPAWN + "pids = [child.pid]\n") for name in "ab"]
    queued = executor.submit(cell(""))
    executor.close()
    assert queued.cancelled()
    for held in gates:
        assert isinstance(held.future.exception(0), CancelledError)
        assert ends(*held.pids)
    with pytest.raises(RuntimeError, match="closed"):
        executor.submit(cell(""))
