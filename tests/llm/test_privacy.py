import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.llm.columns import describe, example_rows, mask
from jupyter_dsagent.llm.privacy import Privacy
from jupyter_dsagent.llm.prompt import estimate_tokens

ROWS = 60
FRAME = pd.DataFrame(
    {
        "name": [f"Zebulon{chr(97 + i % 26)}{chr(97 + i // 26)} Quux" for i in range(ROWS)],
        "cabin": [f"B/{700 + i}/P" for i in range(ROWS)],
        "city": ["Leeds"] * 30 + ["York"] * 29 + ["Oxbridge"],
        "pay": [*np.linspace(1000.37, 2000.91, ROWS - 1), 987654.32],
        "diagnosis": ["lupus", "gout"] * 30,
    }
)
SHOWN = FRAME.drop(columns="diagnosis")
PRIVATE = ("Zebulon", "B/700", "Oxbridge", "987654", "1000.37", "diagnosis", "lupus")


def leaked(text):
    return [value for value in PRIVATE if value in text]


@pytest.fixture(scope="module")
def privacy():
    return Privacy([FRAME], "stats", ["diagnosis"])


def test_stats_hold_common_values_and_masks_only():
    text = describe(SHOWN, "stats")(1000) + example_rows(SHOWN, "stats")(1000)
    assert not leaked(text)
    assert "'Leeds' 50%" in text
    assert "'A/9/A' 100%" in text


def test_schema_holds_names_and_types_only():
    expected = "'name': text\n'cabin': text\n'city': text\n'pay': number"
    assert describe(SHOWN, "schema")(1000) == expected


def test_rows_are_sent_when_asked_for():
    assert "B/700/P" in example_rows(SHOWN, "rows")(1000)


def test_a_mask_hides_any_script():
    assert mask("Иван 12 田中, €3.5") == "A 9 A, €9.9"


def test_a_wide_table_keeps_its_most_telling_column():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 500))).add_prefix("sensor_")
    text = describe(frame, "stats", y=frame["sensor_321"].to_numpy())(800)
    assert estimate_tokens(text) <= 800
    assert "'sensor_321': number" in text


@pytest.mark.parametrize(
    "error",
    [
        "ValueError: could not convert string to float: 'Zebulonaa Quux'",
        "ValueError: Found unknown categories ['Oxbridge'] in column 0",
        "ValueError: Unable to parse string B/700/P at position 0",
        "ValueError: 987654.32 is not in range",
        "KeyError: 'diagnosis'",
        "AssertionError: lupus",
    ],
)
def test_errors_lose_the_tables_values(privacy, error):
    filtered = privacy.error(error)
    assert not leaked(filtered)
    assert filtered.startswith(error.partition(":")[0])


def test_errors_keep_what_a_repair_needs(privacy):
    code = 'def step(X):\n    return X["pya"] * 12'
    error = "features/a raised KeyError: 'pya'\n  features/a, line 2: return X[\"pya\"] * 12"
    assert privacy.error(error, code) == error


def test_outputs_lose_rows_and_keep_aggregates(privacy):
    assert not leaked(privacy.output(str(FRAME.head())) + privacy.output(str(FRAME.tail())))
    counts = privacy.output(str(FRAME["city"].value_counts()))
    assert "Leeds       30" in counts
    assert not leaked(counts)


def test_private_literals_in_code_are_swapped_and_restored(privacy):
    source = 'def step(X):\n    return X.assign(a=X["city"].isin(["Leeds", "Oxbridge"]))\n'
    sent = privacy.code(source)
    assert '["Leeds", PRIVATE_1]' in sent
    assert privacy.restore(sent) == source


def test_a_narrow_range_keeps_the_digits_that_tell_it():
    years = pd.DataFrame({"year": np.repeat(np.arange(2007, 2018), 20)})
    assert "2007/2012/2017" in describe(years, "stats")(1000)
