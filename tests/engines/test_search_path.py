"""An engine's interpreter finds the engine wherever the catalogue or its user did."""

import sys
import sysconfig
from pathlib import Path

import pytest

from jupyter_dsagent.runtime.engines import process

REPORT = "import json, marker; input(); print(json.dumps({'from': marker.__file__}), flush=True)"


@pytest.fixture
def found_by(tmp_path, monkeypatch):
    """Say where an interpreter finds `marker`. The current folder has one too, as a trap."""
    monkeypatch.setattr(process, "DRIVER", REPORT)
    monkeypatch.setattr(process, "_kept", process._Kept())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path / "user"))
    (tmp_path / "marker.py").touch()
    return lambda python: Path(process.ask("Marker", Path(python), {}, 120)["from"]).parent


@pytest.fixture
def user_site(found_by, tmp_path):
    scheme = sysconfig.get_preferred_scheme("user")
    folder = Path(sysconfig.get_path("purelib", scheme, {"userbase": tmp_path / "user"}))
    folder.mkdir(parents=True)
    (folder / "marker.py").touch()
    return folder


def test_our_own_interpreter_looks_where_we_do(found_by, user_site, monkeypatch):
    monkeypatch.setattr(sys, "path", ["", *sys.path, str(user_site)])
    assert found_by(sys.executable) == user_site


def test_another_interpreter_sees_its_user_installs(found_by, user_site):
    assert found_by(sys._base_executable) == user_site
