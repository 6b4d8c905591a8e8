"""What gives way when memory or the cache is full."""

from jupyter_dsagent.record import store
from jupyter_dsagent.record.folder import WorkFolder


def test_without_a_folder_the_worst_fits_leave_memory_first(monkeypatch):
    monkeypatch.setattr(store, "FITS_WITHOUT_FOLDER", 250)
    kept = store.Store(None)
    for key, loss in {"best": 1, "worst": 3, "good": 2}.items():
        kept.put_fits(key, [[(bytes(100),)]], loss)
    assert [key for key in ("best", "worst", "good") if kept.fits(key)] == ["best", "good"]


def test_a_miss_in_the_folder_hides_no_value_put_meanwhile(tmp_path, monkeypatch):
    folder = WorkFolder(tmp_path, warn=print)
    kept = store.Store(folder)
    monkeypatch.setattr(folder, "get", lambda name: kept.put(name, 7))
    assert kept.get("rounds") == 7


def test_what_load_needs_outlasts_eviction_and_cleaning(tmp_path):
    folder = WorkFolder(tmp_path, warn=print, cap=30_000)
    needed = {"inputs-a": bytes(9_000), "inputs-b": bytes(9_000), "names-a": {"k": 1}}
    for key, value in (needed | {f"fits-{n}": bytes(9_000) for n in range(9)}).items():
        folder.put(key, value)
    assert folder.clean() > 0
    assert {key: folder.get(key) for key in needed} == needed
