"""The work folder under the troubles that real disks and real downloads bring."""

import errno
import json
import os
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from jupyter_dsagent.record.folder import WorkFolder
from jupyter_dsagent.record.signing import FORMAT
from jupyter_dsagent.runtime.errors import DSAgentError

SAMPLE = Path(__file__).parent / "samples" / "folder-1"


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def path(tmp_path):
    return tmp_path / "work"


@pytest.fixture
def reopen(path, warnings, monkeypatch, tmp_path):
    def open_as(user="me", **options):
        monkeypatch.setenv("DSAGENT_KEY_FILE", str(tmp_path / f"{user}.key"))
        return WorkFolder(path, warn=warnings.append, **options)

    return open_as


class Touch:
    """Unpickling this creates a file, which shows whether an entry was opened."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_what_was_written_comes_back_after_a_restart(reopen, path, warnings):
    folder = reopen()
    assert (folder.entries(), folder.get("absent"), path.exists()) == ([], None, False)
    folder.append({"name": "é\n"})
    folder.put("../odd key", {"a": [1]})
    again = reopen()
    assert again.entries() == [{"name": "é\n"}]
    assert again.get("../odd key") == {"a": [1]}
    assert not warnings


@pytest.mark.parametrize(
    ("code", "words"), [(errno.ENOSPC, "Free some space"), (errno.EROFS, "Read-only")]
)
def test_a_disk_that_refuses_loses_nothing(reopen, warnings, monkeypatch, code, words):
    folder = reopen()
    folder.append({"n": 1})
    real_open = Path.open

    def refuse_writes(self, mode="r", *args, **kwargs):
        if set(mode) & set("wa"):
            raise OSError(code, os.strerror(code))
        return real_open(self, mode, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", refuse_writes)
        folder.append({"n": 2})
        folder.put("key", 7)
        assert (folder.entries(), folder.get("key")) == ([{"n": 1}, {"n": 2}], 7)
    [message] = warnings
    assert words in message
    assert "--workdir" in message
    folder.append({"n": 3})
    assert reopen().entries() == [{"n": 1}, {"n": 2}, {"n": 3}]


def test_a_write_that_the_system_cuts_short_leaves_no_half_entry(reopen, path, warnings):
    resource = pytest.importorskip("resource")
    folder = reopen()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        folder.put("big", bytes(50_000))
        folder.append({"text": "x" * 50_000})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert folder.get("big") == bytes(50_000)
    assert not any((path / "cache").iterdir())
    assert "Free some space" in warnings[0]
    folder.append({"text": "y"})
    assert [len(entry["text"]) for entry in reopen().entries()] == [50_000, 1]


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-3], lambda b: b"", lambda b: b[:-1] + b"?", lambda b: b"\xff" + b]
)
def test_a_damaged_cache_entry_is_reported_and_can_be_replaced(reopen, path, warnings, damage):
    reopen().put("key", list(range(50)))
    [file] = (path / "cache").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    folder = reopen()
    assert folder.get("key") is None
    assert "damaged" in warnings[0]
    folder.put("key", 1)
    assert reopen().get("key") == 1


def test_a_journal_cut_at_any_byte_keeps_its_whole_lines(reopen, path):
    folder = reopen()
    folder.append({"n": 1})
    first = (path / "journal.jsonl").stat().st_size
    folder.append({"n": 2})
    whole = (path / "journal.jsonl").read_bytes()
    for size in range(first, len(whole) - 1):
        (path / "journal.jsonl").write_bytes(whole[:size])
        reopen().append({"n": 3})
        assert reopen().entries() == [{"n": 1}, {"n": 3}]


def test_another_users_entries_stay_unopened_until_trusted(reopen, tmp_path, warnings):
    theirs = reopen("colleague")
    theirs.put("key", Touch(tmp_path / "opened"))
    theirs.append({"source": "step = 1"})
    mine = reopen()
    assert (mine.get("key"), mine.entries()) == (None, [])
    assert not (tmp_path / "opened").exists()
    [message] = warnings
    assert "--trust" in message
    trusted = reopen(trust=True)
    trusted.get("key")
    assert (tmp_path / "opened").exists()
    assert trusted.entries() == [{"source": "step = 1"}]


def test_one_entry_cannot_pass_for_another(reopen, path):
    folder = reopen()
    folder.put("first", 1)
    [first] = (path / "cache").iterdir()
    folder.put("second", 2)
    [second] = set((path / "cache").iterdir()) - {first}
    shutil.copy(first, second)
    assert reopen().get("second") is None


def test_the_key_is_private_and_outside_the_folder(reopen, path, tmp_path):
    reopen().append({})
    key = tmp_path / "me.key"
    assert sys.platform == "win32" or key.stat().st_mode & 0o077 == 0
    assert key.read_bytes() not in (path / "journal.jsonl").read_bytes()


def test_a_key_that_cannot_be_kept_is_reported(reopen, tmp_path, warnings):
    (tmp_path / "file").touch()
    reopen("file/below").put("key", 1)
    assert "DSAGENT_KEY_FILE" in warnings[0]


@pytest.mark.parametrize("name", ["dsagent.json", "journal.jsonl"])
def test_a_newer_format_is_refused(reopen, path, name):
    reopen().append({"n": 1})
    (path / name).write_text(json.dumps({"format": FORMAT + 1}) + "\n")
    with pytest.raises(DSAgentError, match=rf"format {FORMAT + 1}.*Upgrade"):
        reopen().entries()


def test_the_cap_evicts_what_was_used_longest_ago_and_never_the_journal(reopen, path):
    folder = reopen(cap=50_000)
    folder.append({"text": "x" * 60_000})
    for number in range(12):
        folder.put(str(number), bytes(10_000))
        for file in (path / "cache").iterdir():
            os.utime(file, (0, file.stat().st_mtime - 1))
        assert folder.get("0") is not None
        assert folder.size() <= 50_000
    assert (folder.get("1"), folder.get("11")) == (None, bytes(10_000))
    size = folder.size()
    assert (folder.clean(), folder.size(), len(folder.entries())) == (size, 0, 1)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("own_files", [[], ["notes.txt"]])
def test_git_sees_only_the_users_own_files(reopen, path, own_files):
    path.mkdir()
    for name in own_files:
        (path / name).touch()
    folder = reopen()
    folder.append({})
    folder.put("key", 1)
    subprocess.run(["git", "init", "-q"], cwd=path, check=True)
    seen = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=path)
    assert seen.decode().split() == own_files


def test_several_writers_share_a_folder(reopen, warnings):
    def write(folder, writer):
        for number in range(30):
            folder.append({"writer": writer, "n": number})
            folder.put("same", number)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, [reopen() for _ in range(4)], range(4)))
    assert (len(reopen().entries()), reopen().get("same"), warnings) == (120, 29, [])


def test_the_saved_sample_of_format_1_opens(reopen, path, tmp_path, warnings):
    shutil.copytree(SAMPLE, path)
    (tmp_path / "sample.key").write_text("the sample's key")
    folder = reopen("sample")
    assert folder.entries()[0]["type"] == "set"
    assert folder.get("rounds-sample") == 412
    assert not warnings


def test_fitted_models_are_stored_without_a_second_copy_in_memory(reopen):
    fits = [os.urandom(4 * 2**20) for _ in range(5)]
    folder = reopen()
    tracemalloc.start()
    folder.put("fits-forest", fits)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(fits[0])
    assert reopen().get("fits-forest") == fits


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_large_array_comes_back_as_it_was_laid_out(reopen, order):
    predictions = np.arange(60_000.0).reshape(-1, 3).copy(order)
    reopen().put("result-large", predictions)
    assert np.array_equal(reopen().get("result-large"), predictions)
