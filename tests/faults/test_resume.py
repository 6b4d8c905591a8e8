"""A run that was killed, or whose disk failed it, goes on from what it had."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from jupyter_dsagent import DSAgentError, load, solve
from jupyter_dsagent.record.folder import WorkFolder

# Threads decide the order and the number of writes, but not which kinds there are.
KINDS = ["set", "plan", "path", "trunk", "event", "run", "fits", "result"]


def kind_of(written):
    return written.partition("-")[0] if isinstance(written, str) else written["type"]


@pytest.fixture(scope="module")
def whole(frame, quick, tmp_path_factory):
    """An undisturbed run, and its folder as a kill after each write would have left it."""
    root, moments = tmp_path_factory.mktemp("whole"), []

    def copying(write):
        def write_and_copy(folder, *arguments):
            with folder._lock:
                write(folder, *arguments)
                copy = root / f"{len(moments)} {kind_of(arguments[0])}"
                moments.append(shutil.copytree(folder.path, copy))

        return write_and_copy

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(WorkFolder, "append", copying(WorkFolder.append))
        patch.setattr(WorkFolder, "put", copying(WorkFolder.put))
        run = solve(frame, "y", workdir=root / "work", **quick)
        return run.model.predict(frame), moments


@pytest.fixture
def resume(frame, quick, whole, fitted):
    def check(folder):
        try:
            run = load(folder)
        except DSAgentError as error:
            # Killed before it knew its task. There is nothing to lose, and the message says so.
            assert "holds no run" in str(error)
            assert not list(folder.glob("cache/*.dsagent"))
            return
        fitted.clear()
        done = {result.key for result in run.snapshot().results}
        if not run.state.searched:
            run.next()
        assert np.allclose(run.model.predict(frame), whole[0])
        assert done.isdisjoint(path.key for path in fitted)

    return check


def test_a_run_resumes_after_any_write_before_its_search(whole, resume, tmp_path):
    early = list(itertools.takewhile(lambda moment: not moment.match("* event"), whole[1]))
    assert {moment.name.split()[1] for moment in early} == {"set", "run", "names", "inputs"}
    for moment in early:
        resume(shutil.copytree(moment, tmp_path / moment.name))


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_resumes_after_each_kind_of_write(whole, resume, tmp_path, kind):
    moments = [moment for moment in whole[1] if moment.match(f"* {kind}")]
    for moment in {moments[len(moments) // 2], moments[-1]}:
        resume(shutil.copytree(moment, tmp_path / moment.name))


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.3, 0.7])
def test_a_killed_process_resumes(frame, quick, whole, resume, tmp_path, share):
    frame.to_pickle(tmp_path / "frame.pkl")
    program = (
        "import pandas, jupyter_dsagent\n"
        f"jupyter_dsagent.solve(pandas.read_pickle('frame.pkl'), 'y', workdir='work', **{quick})"
    )
    journal = tmp_path / "work" / "journal.jsonl"
    size = share * (whole[1][-1] / "journal.jsonl").stat().st_size
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as process:
        while process.poll() is None and not (journal.exists() and journal.stat().st_size > size):
            time.sleep(0.005)
        process.kill()
    assert journal.stat().st_size > size
    resume(tmp_path / "work")


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_refuses_costs_no_result(
    frame, quick, whole, tmp_path, monkeypatch, caplog, code
):
    real_open, writes = Path.open, iter(range(12))

    def failing(self, mode="r", *args, **kwargs):
        if tmp_path in self.parents and set(mode) & set("wa") and next(writes, None) is None:
            raise OSError(code, os.strerror(code))
        return real_open(self, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", failing)
    run = solve(frame, "y", workdir=tmp_path / "work", **quick)
    assert np.allclose(run.model.predict(frame), whole[0])
    assert caplog.text.count(os.strerror(code)) == 1


@pytest.mark.parametrize(("fault", "words"), [("damage", "damaged"), ("stranger", "--trust")])
def test_entries_that_cannot_be_believed_are_fitted_again(
    frame, quick, whole, fitted, tmp_path, monkeypatch, caplog, fault, words
):
    folder = shutil.copytree(whole[1][-1], tmp_path / "work")
    if fault == "damage":
        for file in (folder / "cache").iterdir():
            file.write_bytes(file.read_bytes()[:-9])
    else:
        monkeypatch.setenv("DSAGENT_KEY_FILE", str(tmp_path / "another.key"))
        with pytest.raises(DSAgentError, match="trust=True"):
            load(folder)
        assert np.allclose(load(folder, trust=True).model.predict(frame), whole[0])
    assert not fitted
    assert np.allclose(solve(frame, "y", workdir=folder, **quick).model.predict(frame), whole[0])
    assert fitted
    assert words in caplog.text
