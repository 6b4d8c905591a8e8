"""The same value in another spelling reaches the models as it did in training."""

import datetime as dt
import pickle
import unicodedata
import warnings

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.runtime.errors import PredictionNote
from jupyter_dsagent.runtime.reading.table import read_with_notes
from jupyter_dsagent.runtime.schema import Schema
from jupyter_dsagent.tables.profile import profile_table

GAP = np.nan
APART = unicodedata.normalize("NFD", "Zürich")
KILOS = ["12 kg", "70.5 kg", "3 kg", "41 kg"]
DOLLARS = ["$4.99", "$1,200.50", "$30.00", "$7.25"]
EUROS = ["1.200,50 €", "3.400,25 €", "7.000,00 €", "950,10 €"]
PERCENTS = ["12%", "45.5%", "80%", "7%"]
DAYS = ["25/12/2023", "03/04/2024", "14/02/2022"]
CLOCKS = ["18:30", "07:05", "12:00", "21:45"]


def read(trained, arriving):
    """Return what the baseline's cell makes of new values, and the warnings."""
    frame = pd.DataFrame({"x": list(trained) * 10})
    schema = pickle.loads(pickle.dumps(Schema.of(frame)))
    column = profile_table(schema.conform(frame))["x"]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rows = schema.conform({"x": arriving})
        schema.warn_of_unseen(rows)
    with warnings.catch_warnings(action="error"):
        pd.testing.assert_frame_equal(schema.conform(rows), rows)
    form = column.storage == "string" and (column.numbers or column.dates)
    values = form.parse(rows["x"]) if form else rows["x"]
    return [GAP if pd.isna(value) else value for value in values], " ".join(
        str(warning.message) for warning in caught
    )


def day(text):
    return pd.Timestamp(text)


@pytest.mark.parametrize(
    ("trained", "arriving", "meant"),
    [
        (["Gold", "Silver"], ["GOLD", " gold ", "Ｇｏｌｄ"], ["Gold"] * 3),
        (["New York", "Bern"], ["new  york", "New\xa0York"], ["New York"] * 2),
        ([" Male", " Female"], ["Male", "FEMALE"], [" Male", " Female"]),
        ([day("2024-01-05 10:00")], ["2024-04-03 10:00 PM"], [day("2024-04-03 22:00")]),
        (["Zürich", "Bern"], [APART], ["Zürich"]),
        ([APART, "Bern"], ["Zürich"], [APART]),
        (["St John's", "Bern"], ["St John’s"], ["St John's"]),
        (["007", "012", "A1"], ["7", "12.0", "a1"], ["007", "012", "A1"]),
        (["Yes", "No"], ["TRUE", "n", "1", "0"], ["Yes", "No", "Yes", "No"]),
        (["Y", "N"], [True, False], ["Y", "N"]),
        (["Yes", "No", "No line"], [1, 0], ["Yes", "No"]),
        (["Gold", "Silver"], ["N/A", "?", "null", ""], [GAP] * 4),
        (["A", "NA", "B"], ["NA", "na"], ["NA", "NA"]),
        ([True, False], ["Y", "n", "yes", "0"], [1, 0, 1, 0]),
        ([1.5, 2000], ["1,234.5", "$4.99", "(7.25)", "１２", "5-"], [1234.5, 4.99, -7.25, 12, -5]),
        ([1.5, 2000], ["1 234,5", "7,25"], [1234.5, 7.25]),
        ([20240304, 20231225], ["2024-05-06", dt.date(2024, 1, 2)], [20240506, 20240102]),
        (
            DOLLARS,
            ["USD 1200.5", "4.99 $", "1200.5", "($3.00)", "$ 5"],
            [1200.5, 4.99, 1200.5, -3, 5],
        ),
        (DOLLARS, [1200.5, 1e-5, -3], [1200.5, 1e-5, -3]),
        (DOLLARS, ["1.200,50 $", "4,99 $"], [1200.5, 4.99]),
        (EUROS, ["1200.5", "€3,400.25"], [1200.5, 3400.25]),
        ([*EUROS, "5 €"], [7.155, 1200.5], [7.155, 1200.5]),
        (KILOS, ["12kg", "12 KG", "12", "１２ kg", "12 kgs"], [12] * 5),
        (PERCENTS, ["12 %", "45.5", "３％"], [12, 45.5, 3]),
        (DAYS, ["2024-05-06", "6/5/2024", dt.datetime(2024, 5, 6)], [day("2024-05-06")] * 3),
        (DAYS, [20240506], [day("2024-05-06")]),
        ([*EUROS, "5 €"], [7.155], [7.155]),
        ([1200.5, 9000, 15000, 3], ["7.155"], [7.155]),
        (DAYS, [day("2024-05-06 10:30")], [day("2024-05-06 10:30")]),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_other_spellings_pass_quietly(trained, arriving, meant):
    values, said = read(trained, arriving)
    np.testing.assert_equal(values, meant)
    assert not said


@pytest.mark.parametrize(
    ("trained", "arriving", "meant", "said"),
    [
        (["Gold", "Silver"], ["Golt"], ["Golt"], "not seen in training.*Did you mean 'Gold'"),
        (["a", "A", "b"], ["B"], ["B"], "not seen"),
        (["250.1", "250.10", "V1"], ["250.100"], ["250.100"], "not seen"),
        (["A+", "B+", "B-"], ["A-"], ["A-"], "not seen"),
        (["Zürich", "New York"], ["Zurich", "new_york"], ["Zürich", "New York"], "to 'Zürich'"),
        (["Gold", "Silver"], ["Gold."], ["Gold"], "to 'Gold'"),
        (["A", "NA", "B"], [None], [GAP], "keep_default_na"),
        (["18-24", "65+"], ["18 - 24", "18 to 24", "65 +"], ["18-24", "18-24", "65+"], "matched"),
        (["R&D", "Ops"], ["R&amp;D", "R and D", '"Ops"'], ["R&D", "R&D", "Ops"], "matched"),
        (["Łódź", "Monday", "007"], ["Lodz", "MON", "'007"], ["Łódź", "Monday", "007"], "matched"),
        (["< 1 year", "3 years", "never"], ["<1 yr", "3yrs"], ["< 1 year", "3 years"], "matched"),
        (["50 km/h", "80 km/h"], ["50 kph", "10 m/s", "50 mph"], [50, 36, 80.4672], "converted"),
        (["80 m²", "45 m²"], ["80 sqm", "1000 sq. ft."], [80, 92.90304], "converted"),
        (["20 °C", "5 °C"], ["20℃", "68 °F"], [20, GAP], "'68 °F', do not convert"),
        (PERCENTS, ["12 percent"], [12], "converted"),
        ([True, False], [-1, 0], [-1, 0], "holds -1, where training had true and false"),
        (pd.to_timedelta(["1h", "2h"]), [5_400_000], [5_400_000], "3600 to 7200. Check their unit"),
        (KILOS, ["12000 g", "0.5 t"], [12, 500], "converted: that one to '12 kg'"),
        (KILOS, ["12 miles", "12-15 kg"], [GAP, GAP], "2 of 2 values, such as '12 miles'"),
        (["1.5 kg", "250 g", "2 kg"], ["1 lb"], [453.59237], "converted"),
        (DOLLARS, ["$1.2k", "3M"], [1200, 3e6], "converted"),
        (DOLLARS, ["€4.99"], [GAP], "unit or currency"),
        (EUROS, ["7.155"], [7155], "converted"),
        (PERCENTS, [0.12, 0.455], [12, 45.5], "to '12%'"),
        ([0.12, 0.5, 0.9], ["12%"], [0.12], "read as 0.12"),
        (["0,12", "0,5", "0,9"], ["12%"], [0.12], "to '0,12'"),
        ([12, 50, 90], ["12%"], [12], "read as 12"),
        (["2h 50m", "1h 5m", "19h"], ["90 min", "1.5 hours", "1:30"], [90] * 3, "converted"),
        (["2h 50m", "1h 5m", "19h"], [pd.Timedelta("90min")], [90], "converted"),
        (CLOCKS, [dt.time(18, 30), "6:30 PM", "18.30"], [1110] * 3, "to '18:30'"),
        (["1:23.456", "1:31.002", "1:19.870"], ["12:23.45"], [743.45], "converted"),
        (["6:30 PM", "9:05 AM", "1:00 PM"], ["18:30", "0:05"], [66600, 300], "'06:30:00 PM'"),
        ([1200, 9000, 15000], ["7.155"], [7155], "read as 7155"),
        (["1,200", "9,000", "15,000"], ["7.155"], [7155], "converted"),
        ([1.5, 70, 90], [70_000], [70_000], "such as 70000.*about 1.5 to 90. Check their unit"),
        ([12, 50, 90], [0.12], [0.12], "Check their unit"),
        (KILOS, ["12000"], [12000], "Check their unit"),
        (["18:30:00", "07:05:10", "12:00:00"], ["18:30"], [66600], "to '18:30:00'"),
        (DAYS, ["6 May 2024", "06.05.2024", "06/05/24"], [day("2024-05-06")] * 3, "'06/05/2024'"),
        (DAYS, [45418], [day("2024-05-06")], "converted"),
        (DAYS, ["05/06/2024", "12/25/2023"], [day("2024-05-06"), day("2023-12-25")], "other way"),
        (["25/12/1953", "03/04/1961"], ["06/05/55"], [day("1955-05-06")], "converted"),
        (["2024-01-02", "2023-12-25"], ["06/05/2024"], [GAP], "day or the month first"),
        (["12/25/2023", "04/03/2024"], ["06.05.2024"], [GAP], "day or the month first"),
        ([day("2024-01-02")], [45418, 1714953600000], [day("2024-05-06")] * 2, "read as dates"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_what_is_assumed_or_unknown_is_said_from_one_row_up(trained, arriving, meant, said):
    values, warned = read(trained, arriving)
    np.testing.assert_equal(values, meant)
    assert pd.Series([warned]).str.contains(said).all(), warned


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "values",
    [
        ["London", "london", "LONDON", "Paris", "N/A", "?"],
        [*KILOS * 30, "12-15 kg", "about 3"],
        [*DAYS * 30, "12/25/2023", "soon"],
        [*PERCENTS, "0.5"],
        [f"Name {n} McName" for n in range(50)],
    ],
)
def test_training_rows_stay_as_they_are(values):
    assert Schema.of({"x": values}).conform({"x": values})["x"].tolist() == values


def test_one_text_in_two_unicode_forms_is_one_value_in_training():
    frame = pd.DataFrame({"town": ["Zürich", APART] * 20, "n": ["１２", *map(str, range(39))]})
    frame["tier"] = ["Gold", "Ｇｏｌｄ", "New one", "New\xa0one"] * 10
    X = Schema.of(frame).conform(frame)
    assert set(X["tier"]) == {"Gold", "New one"}
    assert set(X["town"]) == {"Zürich"} and X["n"][0] == "12"


def test_a_vast_column_of_ids_keeps_its_words_and_joins_its_accents():
    ids = [*map("u{}x".format, range(250_000)), "NA", "Zürich", APART]
    schema = Schema.of({"x": ids})
    assert schema.conform({"x": ids})["x"].tolist() == [*ids[:-1], "Zürich"]


def test_a_model_carries_no_names_or_ids():
    frame = pd.DataFrame({"name": [f"Ann{n}x" for n in range(60)], "who": ["Bo7", "Cy8"] * 30})
    schema = Schema.of(frame).forgetting(["who"])
    assert b"Ann" not in pickle.dumps(schema) and b"Bo7" not in pickle.dumps(schema)


def test_units_that_training_did_not_name_are_refused():
    with pytest.raises(DSAgentError, match="'12 lb'"):
        read([1.5, 70], ["12 lb"])


@pytest.mark.parametrize(
    "row",
    [
        {"AGE ": 3, "home_town": "x"},
        pd.Series({"age": 3, "Home  Town": "x", "other": 1}, name="age"),
        pd.DataFrame({" home town": ["x"], "Age": [3]}),
    ],
)
def test_names_match_in_any_case_and_padding(row):
    frame = pd.DataFrame({"age": [3], "Home town": ["x"]})
    pd.testing.assert_frame_equal(Schema.of(frame).conform(row), frame)


def test_names_that_differ_only_in_case_stay_apart():
    schema = Schema.of({"t": [1], "T": [2]})
    assert schema.conform({"T": 5, "t": 6}).to_numpy().tolist() == [[6, 5]]
    with pytest.raises(DSAgentError, match="'t'"):
        schema.conform({"T": 5})
    with pytest.raises(DSAgentError, match="'b'"):
        Schema.of({"a": [1], "b": [2]}).conform(pd.Series({"a": 1}))


@pytest.fixture
def after(tmp_path):
    """Train on one file or frame, and read another file for it."""

    def after(training, content):
        if isinstance(training, str):
            (tmp_path / "train.csv").write_text(training)
            training = read_with_notes(tmp_path / "train.csv")[0]
        schema, file = Schema.of(training), tmp_path / "new.csv"
        if isinstance(content, str):
            file.write_text(content)
        else:
            content.to_excel(file := tmp_path / "new.xlsx", index=False)
        rows, notes = read_with_notes(file, schema)
        return schema.conform(rows), " ".join(notes)

    return after


THOUSANDS = "shop;sales\na;1.234,5\nb;9.100,25\nc;4.000\n"
SMALL = "shop;sales\na;1,5\nb;9,25\nc;4\n"


@pytest.mark.parametrize(
    ("training", "content", "meant"),
    [
        (THOUSANDS, "shop;sales\na;7.155\n", 7155),
        (THOUSANDS, "shop,sales\na,7.155\n", 7155),
        (THOUSANDS, "shop,sales\na,7.15\n", 7.15),
        (THOUSANDS, pd.DataFrame({"shop": ["a"], "sales": [7.155]}), 7.155),
        (THOUSANDS, pd.DataFrame({"shop": ["a"], "sales": ["7.155"]}), 7155),
        (SMALL, 'shop,sales\na,"7,155"\n', 7.155),
        (SMALL, "shop,sales\na,7.155\n", 7.155),
        ('shop,sales\na,"1,234.5"\nb,9000\n', "shop;sales\na;7,155\n", 7155),
        ("shop,sales\na,1234.5\nb,9000\n", "shop\tsales\na\t7.155\n", 7.155),
    ],
)
def test_the_decimal_mark_of_training_holds_in_a_one_row_file(after, training, content, meant):
    assert after(training, content)[0]["sales"].tolist() == [meant]


def test_the_decimal_mark_of_training_holds_for_the_target_too(tmp_path):
    (file := tmp_path / "t.csv").write_text(THOUSANDS)
    schema = Schema.of(read_with_notes(file)[0])
    file.write_text("shop;sales;target\na;5;7.155\n")
    assert read_with_notes(file, schema)[0]["target"].tolist() == [7155]


def test_the_decimal_mark_of_training_holds_for_text_in_a_frame(tmp_path):
    (tmp_path / "train.csv").write_text(THOUSANDS)
    schema = Schema.of(read_with_notes(tmp_path / "train.csv")[0])
    with pytest.warns(PredictionNote, match="read as 7155"):
        rows = schema.conform({"shop": ["a", "b"], "sales": ["7.155", 7.155]})
    assert rows["sales"].tolist() == [7155, 7.155]


@pytest.mark.parametrize("word", ["NA", "N/A", "null", "None", "nan"])
def test_a_level_that_looks_like_a_gap_survives_a_file(after, word):
    frame = pd.DataFrame({"grade": ["A", word, "B", "C", None], "n": range(5)})
    pd.testing.assert_frame_equal(after(frame, frame.to_csv(index=False))[0], frame)
