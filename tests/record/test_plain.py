import pickle
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from jupyter_dsagent.record.plain import FIELDS, from_plain, to_plain
from jupyter_dsagent.settings import Options
from jupyter_dsagent.tables.competition import Competition, Source


def test_a_source_and_options_come_back_and_name_no_class_of_ours():
    frame = pd.DataFrame({"a": [1]})
    frame.attrs["decimal"] = ","
    competition = Competition(Path("train.csv"), targets=("a",))
    source = Source(frame, competition=competition, files=(Path("b"),), tables={"orders": frame})
    options = Options(ignore=("a",), cost={"fn": 5, "fp": 1}, knowledge=Path("notes"))
    stored = pickle.dumps((to_plain(source, Source), to_plain(options, Options)))
    assert b"jupyter_dsagent" not in stored and b"pathlib" not in stored
    back, same = map(from_plain, pickle.loads(stored), (Source, Options))
    assert (back.competition, back.files, same) == (competition, source.files, options)
    assert back.tables["orders"].equals(frame) and back.frame.attrs == frame.attrs


def test_a_class_may_gain_and_lose_fields():
    @dataclass
    class Later:
        kept: int
        gained: str = "default"

    assert from_plain({FIELDS: {"kept": 1, "lost": 2}}, Later) == Later(1)
