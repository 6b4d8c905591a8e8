import pytest

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.plans.ensemble_cell import Costs, ensemble_to_cell, parse_costs, parse_ensemble

A, B = "preprocess/base > model/a", "preprocess/base > features/f > model/b > tune/b:2"


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}",
        f"0.25 * {A}\n3 * {B}\nthreshold: 0.3",
        f"{A}\n{B}\nfinish: equal\ncost: fn=500, fp=0.5\nrecall: 0.8\ncalibrate: no",
        f"{A}\nthreshold: auto",
        f"{A}\ninterval: 0.8",
    ],
)
def test_a_cell_round_trips(text):
    assert ensemble_to_cell(parse_ensemble(text)) == text


def test_loose_typing_means_the_same():
    loose = f"# mine\r\n\r\n  60% {A}  # best\r\n.4*{B.replace(' ', '')}\r\nPrecision = '90%'"
    assert parse_ensemble(loose) == parse_ensemble(f"0.6 * {A}\n0.4 * {B}\nprecision: 0.9")


def test_costs_come_as_text_or_a_mapping():
    assert parse_costs("FP=50, fn=500") == parse_costs({"fn": 500, "fp": 50}) == Costs(500, 50)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "lists no path"),
        ("model/a", "line 'model/a'.*not a path"),
        (f"{A}\n{A}", "listed twice"),
        (f"0.5 * {A}\n{B}", "tune/b:2' has no weight"),
        (f"-1 * {A}", "0 or more"),
        (f"1e999 * {A}", "0 or more"),
        (f"0 * {A}", "Every weight"),
        (f"1 * {A}\nfinish: equal", "both typed weights"),
        (f"{A}\ntreshold: 0.3", "Did you mean 'threshold'"),
        (f"{A}\nthreshold: 30", "from 0 to 1"),
        (f"{A}\nfinish: equl", "Did you mean 'equal'"),
        (f"{A}\nrecall: 0.8\nrecall: 0.9", "set twice"),
        (f"{A}\nrecall: 0.8\nthreshold: 0.2", "each fix the threshold"),
        (f"{A}\ncost: fn=500", "fn=500,fp=50"),
        (f"{A}\ncost: fn=1,500,fp=5", "two costs"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(DSAgentError, match=message):
        parse_ensemble(text)
