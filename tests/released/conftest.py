"""What the release wrote, unpacked afresh for each test. make_samples.py says what is in it."""

import json
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

import pytest

ARCHIVE = Path(__file__).with_name("58aa019.tar.xz")


@pytest.fixture
def sample(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in 3.11.4
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DSAGENT_KEY_FILE", str(tmp_path / "signing.key"))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    return tmp_path


@pytest.fixture
def expected(sample):
    return json.loads((sample / "expected.json").read_text())


@pytest.fixture
def same_versions(expected):
    """With other versions no stored fit is used, and the cells are fitted again."""
    installed = {name: version(name) for name in expected["libraries"]}
    return (installed, list(sys.version_info[:2])) == (expected["libraries"], expected["python"])


@pytest.fixture
def close_to(same_versions):
    share = 1e-9 if same_versions else 0.05
    return lambda values: pytest.approx(values, rel=share, abs=share)


@pytest.fixture
def readable_tables(expected):
    if int(version("pandas").split(".")[0]) < int(expected["libraries"]["pandas"].split(".")[0]):
        pytest.skip("pandas does not read the pickles of a later major version")
