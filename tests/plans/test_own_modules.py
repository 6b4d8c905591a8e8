import sys

import pytest

from jupyter_dsagent.plans.own_modules import Loaded, source_hash


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A library as `pip install --target` leaves it, beside the user's own modules."""
    files = {
        "vendored/__init__.py": "",
        "single.py": "",
        "vendored-1.0.dist-info/RECORD": "vendored/__init__.py,,\nsingle.py,,\n",
        "mine.py": "import vendored\n",
        "project/__init__.py": "",
        "project-1.0.dist-info/RECORD": "__editable__.project-1.0.pth,,\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in ("vendored", "mine"):
        sys.modules.pop(name, None)


def test_an_installed_library_is_not_the_users_code_wherever_it_lies(folder):
    assert source_hash("vendored") == source_hash("single") == ""
    before = source_hash("mine"), source_hash("project")
    assert all(before)
    (folder / "vendored/__init__.py").write_text("changed = True\n")
    assert source_hash("mine") == before[0]
    (folder / "mine.py").write_text("import vendored, project\n")
    assert source_hash("mine") != before[0]


def test_a_worker_keeps_such_a_library_when_the_users_module_is_edited(folder):
    loaded = Loaded()
    loaded.note_new()
    loaded._own.clear()  # the package under test may itself be a checkout
    __import__("mine")
    loaded.note_new()
    (folder / "mine.py").write_text("edited = True\n")
    loaded.forget_if_edited()
    assert ("mine" in sys.modules, "vendored" in sys.modules) == (False, True)
