"""What is generated or stored matches its source, and old samples still read."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from jupyter_dsagent.notebook.messages import Survey, Update
from jupyter_dsagent.outputs.cells.blocks import Block, Head, join_sections, split_sections

ROOT = Path(__file__).parents[2]
SURVEY_1, UPDATE_1 = (
    json.loads((ROOT / "tests/notebook/samples" / name).read_text())
    for name in ("survey-1.json", "update-1.json")
)


def test_version_1_messages_keep_their_form():
    blocks = [
        Block("%%dsagent task\nseed = 2", "task"),
        Block("%%dsagent plan model/mine\nstep = 3", "plan"),
    ]
    update = Update(blocks, "task", origin="key", id="u")
    assert update.message() == {"dsagent": UPDATE_1}
    cells = update.applied_to(Survey.read(SURVEY_1).cells)
    assert [cell.body for cell in cells] == ["seed = 2", "step = 2"]


@pytest.mark.parametrize(
    ("line", "matches"),
    [
        ("\n%%dsagent plan  'features/a' --name=x", True),
        ("%%dsagent plan --name x features/a", True),
        ("%%dsagent plan features/a-2 --name x", False),
        ("%%dsagent plan features/a --name xy", False),
        ("%%dsagent plan features/a", False),
    ],
)
def test_a_cell_is_known_by_its_first_line(line, matches):
    head = Head("plan", "features/a", "x")
    assert bool(re.search(head.pattern, f"{line}\nstep = 1")) == matches
    assert (Head.of(line) == head) == matches


def test_sections_round_trip():
    cells = ["%%dsagent task\nseed = 0", "%%dsagent plan model/a\n# ===== mine =====\nstep = 1"]
    assert split_sections(join_sections(cells, "").partition("\n")[2]) == ("", cells)


def test_the_built_extension_is_fresh():
    build = runpy.run_path(str(ROOT / "labextension" / "build.py"))
    stamp = ROOT / "labextension" / "dist" / build["STAMP"]
    assert stamp.read_text().strip() == build["source_digest"](), "python labextension/build.py"


def test_the_reference_is_fresh():
    script = runpy.run_path(str(ROOT / "docs" / "generate_reference.py"))
    written = script["REFERENCE"].read_text(encoding="utf-8")
    assert written == script["reference"](), "python docs/generate_reference.py"


def test_loading_the_magics_imports_nothing_slow():
    code = "import sys, jupyter_dsagent.notebook.magics; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "sklearn", "ipywidgets", "openai"} & set(loaded)
