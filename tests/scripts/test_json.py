"""`--json` gives one strict document on standard output, whatever the command does."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.cli import main
from jupyter_dsagent.commands.table import TERMINAL, Command, commands_in
from jupyter_dsagent.outputs.markup.panel import Panel
from jupyter_dsagent.record.events import Notice
from jupyter_dsagent.run.outbox import log_notices


@dataclass
class Point:
    x: float


@pytest.fixture
def document(capfd):
    return lambda: json.loads(capfd.readouterr().out, parse_constant=pytest.fail)


@pytest.fixture
def as_doctor(monkeypatch):
    return lambda function: monkeypatch.setattr(Command, "load", lambda self: function)


@pytest.mark.parametrize("name", commands_in(TERMINAL))
def test_every_command_answers_a_mistake_and_a_call_for_help(name, document):
    assert main([name, "--no-such-flag", "--json"]) == 2
    assert "--no-such-flag" in document()["error"]
    assert main([name, "--json", "--help"]) == 0
    assert "--json" in document()["text"]


def test_a_command_that_knows_nothing_of_json(as_doctor, document):
    def noisy(context):
        print("from Python")
        os.write(1, b"from a native library\n")
        subprocess.run([sys.executable, "-c", "print('from a child')"], check=True)
        log_notices(Notice("The disk is full."))
        context.present(Panel().line("Careful.", "warning").table(["a"], [["é"]]))

    as_doctor(noisy)
    assert main(["doctor", "--json"]) == 0
    assert document() == {
        "ok": True,
        "warnings": ["The disk is full.", "Careful."],
        "text": "! Careful.\n\na\né",
        "tables": [{"header": ["a"], "rows": [["é"]]}],
    }


def test_fields_become_strict_json_and_not_ok_is_status_1(as_doctor, document):
    frame = pd.DataFrame({"day": pd.to_datetime(["2020-01-02", None]), "n": [np.inf, 1.5]})
    fields = {"rows": frame, "point": Point(np.float32(2)), "file": Path("a"), "n": np.arange(2)}
    as_doctor(lambda context: context.answer(ok=np.False_, **fields))
    assert main(["doctor", "--json"]) == 1
    assert (
        document().items()
        >= {
            "ok": False,
            "rows": [{"day": "2020-01-02T00:00:00", "n": None}, {"day": None, "n": 1.5}],
            "point": {"x": 2},
            "file": "a",
            "n": [0, 1],
        }.items()
    )
    assert main(["doctor"]) == 1


def test_a_fault_of_ours_still_gives_a_document(as_doctor, document):
    as_doctor(lambda context: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        main(["doctor", "--json"])
    assert document()["error"] == "ZeroDivisionError: division by zero"


def test_a_command_that_goes_on_answers_once_when_it_is_ready(as_doctor, document):
    def serve(context):
        context.answer(port=1)
        context.ready()
        assert document()["port"] == 1
        print("a request")
        raise KeyboardInterrupt

    as_doctor(serve)
    assert main(["doctor", "--json"]) == 130
    with pytest.raises(json.JSONDecodeError, match="char 0"):
        document()
