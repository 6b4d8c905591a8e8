"""Workbooks and exports as people make them: headings, merged cells, totals, other programs."""

import datetime as dt
import re
import struct
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.intake.main_table import open_data
from jupyter_dsagent.intake.understanding import understand
from jupyter_dsagent.runtime.reading.table import read_chunks, read_with_notes
from jupyter_dsagent.runtime.schema import Schema
from jupyter_dsagent.settings import Options
from jupyter_dsagent.tables.competition import load_data

BODY = [[f"shop {'abcdef'[n]}", 10 + n, 25 + 3 * n, 7 * n, 90 - n] for n in range(6)]


@pytest.fixture
def saved(tmp_path):
    def saved(rows, merges=(), suffix=".xlsx", **options):
        file = tmp_path / f"table{suffix}"
        if suffix == ".csv":
            pd.DataFrame(rows, dtype=object).to_csv(file, index=False, header=False)
        else:
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append([None if cell == "" else cell for cell in row])
            for cells in merges:
                book.active.merge_cells(cells)
            book.save(file)
        frame, notes = read_with_notes(file, **options)
        return frame, " ".join(notes)

    return saved


HEADINGS = {
    "merged": (
        [["Shop", "Men", "", "Women", ""], ["", "#", "%", "#", "%"]],
        ["A1:A2", "B1:C1", "D1:E1"],
        "Shop|Men #|Men %|Women #|Women %",
    ),
    "groups above": (
        [["", "Men", "", "Women", ""], ["Shop", "#", "%", "#", "%"]],
        ["B1:C1", "D1:E1"],
        "Shop|Men #|Men %|Women #|Women %",
    ),
    "groups above distinct names": (
        [["", "Staff", "", "Money", ""], ["Shop", "Full", "Part", "Sales", "Rent"]],
        ["B1:C1", "D1:E1"],
        "Shop|Full|Part|Sales|Rent",
    ),
    "a group of one column": (
        [["Place", "", "Money", "", "Result"], ["Shop", "n", "Sales", "n", "Churn"]],
        ["A1:B1", "C1:D1"],
        "Place Shop|Place n|Money Sales|Money n|Result Churn",
    ),
    "years above": (
        [["Shop", 2023, "", 2024, ""], ["", "Q1", "Q2", "Q1", "Q2"]],
        ["A1:A2", "B1:C1", "D1:E1"],
        "Shop|2023 Q1|2023 Q2|2024 Q1|2024 Q2",
    ),
    "years below": (
        [["Shop", "Sales", "", "Cost", ""], ["", 2023, 2024, 2023, 2024]],
        ["B1:C1", "D1:E1"],
        "Shop|Sales 2023|Sales 2024|Cost 2023|Cost 2024",
    ),
    "three rows under a title": (
        [
            ["Report", "", "", "", ""],
            ["Shop", "Visits", "", "", ""],
            ["", "Men", "", "Women", ""],
            ["", "#", "%", "#", "%"],
        ],
        ["A1:E1", "A2:A4", "B2:E2", "B3:C3", "D3:E3"],
        "Shop|Visits Men #|Visits Men %|Visits Women #|Visits Women %",
    ),
    "one column outside the groups": (
        [["Shop", "Sales", "", "", "Churn"], ["", "Q1", "Q2", "Q3", ""]],
        ["A1:A2", "B1:D1", "E1:E2"],
        "Shop|Sales Q1|Sales Q2|Sales Q3|Churn",
    ),
    "stacked": (
        [
            ["Shop", "Monthly", "Yearly", "Open", "Floor"],
            ["name", "rent", "sales", "since", "area"],
        ],
        [],
        "Shop name|Monthly rent|Yearly sales|Open since|Floor area",
    ),
    "stacked from the bottom": (
        [["", "Monthly", "Yearly", "", "Floor"], ["Shop", "rent", "rent", "Age", "area"]],
        [],
        "Shop|Monthly rent|Yearly rent|Age|Floor area",
    ),
    "repeated": (
        [["Shop", "Men", "Men", "Women", "Women"], ["", "n", "kg", "n", "kg"]],
        [],
        "Shop|Men n|Men kg|Women n|Women kg",
    ),
    "units": ([["Shop", "a", "b", "c", "d"], ["", "kg", "EUR", "m/s", "(x)"]], [], "Shop|a|b|c|d"),
    "title": ([["Sales", "", "", "", ""], ["Shop", "a", "b", "c", "d"]], ["A1:C1"], "Shop|a|b|c|d"),
    "caption": (
        [["Made:", "2024-03-01", "", "Page 1", ""], ["Shop", "a", "b", "c", "d"]],
        [],
        "Shop|a|b|c|d",
    ),
}


@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
@pytest.mark.parametrize(("rows", "merges", "names"), HEADINGS.values(), ids=HEADINGS)
def test_headings_of_several_rows_are_joined(saved, rows, merges, names, suffix):
    frame, notes = saved(rows + BODY, merges, suffix)
    assert list(frame.columns) == names.split("|")
    assert frame.to_numpy().tolist() == BODY
    assert ("Joined the headings" in notes) == (" " in names)
    one, _ = saved(rows + BODY[:1], merges, suffix, schema=Schema.of(frame))
    pd.testing.assert_frame_equal(one, frame[:1])


def test_a_named_column_or_header_decides_which_rows_are_the_heading(saved):
    rows, merges, _ = HEADINGS["stacked"]
    assert list(saved(rows + BODY, merges, wanted=["Yearly"])[0]) == rows[0]
    assert list(saved(rows + BODY, merges, header=1)[0]) == rows[1]
    rows, merges, _ = HEADINGS["a group of one column"]
    assert list(saved(rows + BODY, merges, wanted=["Churn"])[0])[-2:] == ["Money n", "Churn"]


@pytest.mark.parametrize("name", ["t.xlsx", "t.csv"])
def test_two_levels_of_names_as_pandas_writes_them(tmp_path, name):
    columns = pd.MultiIndex.from_product([["sales", "cost"], ["min", "max"]])
    frame = pd.DataFrame(BODY).set_index(0).rename_axis("shop").set_axis(columns, axis=1)
    (frame.to_csv if name == "t.csv" else frame.to_excel)(tmp_path / name)
    read, _ = read_with_notes(tmp_path / name)
    assert list(read) == ["shop", "sales min", "sales max", "cost min", "cost max"]
    assert read.to_numpy().tolist() == BODY


def test_cells_merged_downwards_fill_their_rows(saved):
    rows = [["region", "tax", "n"], ["North", 0.2, 1], ["", "", 2], ["", 0.3, 3], ["South", "", 4]]
    frame, _ = saved(rows, ["A2:A4", "B2:B3"])
    assert frame["region"].tolist() == ["North"] * 3 + ["South"]
    np.testing.assert_equal(frame["tax"].tolist(), [0.2, 0.2, 0.3, np.nan])


RANDOM = np.random.default_rng(0)
SALES = pd.DataFrame(
    {
        "id": range(101, 125),
        "region": np.repeat(["North", "South", "East"], 8),
        "item": RANDOM.choice(["tea", "milk"], 24),
        "units": RANDOM.integers(1, 40, 24),
        "sales": RANDOM.uniform(5, 90, 24).round(2),
    }
)


def with_totals(labels, above=False, grand=None, how="sum"):
    rows = [list(SALES.columns)]
    for region, part in SALES.groupby("region", sort=False):
        total = [*(text.format(region) for text in labels), *part.iloc[:, 3:].agg(how).round(2)]
        rows += [total, *part.to_numpy().tolist()] if above else [*part.to_numpy().tolist(), total]
    if grand is not None:
        rows.insert(grand or len(rows), ["Grand Total", "", "", *SALES.iloc[:, 3:].sum().round(2)])
    return rows


@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
@pytest.mark.parametrize(
    "rows",
    [
        with_totals(["", "{} Total", ""], grand=0),
        with_totals(["", "{}", "Subtotal"], grand=1),
        with_totals(["Total {}", "", ""], above=True, grand=1),
        with_totals(["", "{} Ergebnis", "tea"]),
        with_totals(["", "{} Average", ""], how="mean"),
        with_totals(["", "{} total", ""], how="max"),
        with_totals(["", "{}", ""]),
        with_totals(["", "", ""]),
        with_totals(["", "All of {}", "any"], above=True),
        [
            [*row[:3], "", ""] if "Total" in row[1] else row
            for row in with_totals(["", "{} Total", ""])
        ],
    ],
    ids=[
        "excel",
        "first",
        "above",
        "filled",
        "means",
        "stale",
        "group",
        "unlabelled",
        "all",
        "uncomputed",
    ],
)
def test_totals_are_skipped_wherever_they_stand(saved, rows, suffix):
    frame, notes = saved(rows, suffix=suffix)
    pd.testing.assert_frame_equal(frame, SALES)
    assert "Skipped totals of other rows" in notes


def test_totals_of_amounts_in_text_are_skipped_in_chunks_too(tmp_path):
    rows = pd.DataFrame(with_totals(["", "{} Total", "tea"])[1:], columns=SALES.columns)
    rows.assign(units=1, sales=rows["sales"].map("${:,.2f}".format)).to_csv(
        tmp_path / "t.csv", index=False
    )
    with pytest.warns(UserWarning, match=r"3 rows \(from row 10\), such as 'North Total"):
        assert sum(map(len, read_chunks(tmp_path / "t.csv", Schema.of(SALES)))) == 24


def test_rows_that_only_sound_like_totals_stay(saved):
    names = np.where(np.arange(24) % 3, "Partial", "Total").astype(object)
    names[[4, 10]] = "Total Recall", "Colgate Total"
    table = SALES.assign(item=names, units=np.arange(24) % 2 + 1).drop(columns="sales")
    assert len(saved([list(table), *table.to_numpy().tolist()])[0]) == 24
    rows = [list(SALES), *SALES.to_numpy().tolist()]
    rows[9][2] = "Total"
    frame, notes = saved(rows)
    assert len(frame) == 24 and "Kept row 10" in notes


@pytest.mark.parametrize("count", [24, 2_400])
def test_a_level_that_sounds_like_a_total_stays_whatever_goes_with_it(saved, count):
    loss = np.where(np.arange(count) % 8 == 5, "Total", "Partial")
    garage = np.where(loss == "Total", "", "Ann's")
    cost = np.random.default_rng(0).integers(100, 999, count)
    rows = [
        ["loss", "garage", "year", "cost"],
        *zip(loss, garage, [2023] * count, cost, strict=True),
    ]
    assert len(saved(rows, suffix=".csv")[0]) == count


def test_hundreds_of_subtotals_are_all_skipped(saved):
    rows = [["order", "item", "price"]]
    for order in range(300):
        rows += [[order, "tea", 1.25 + order], [order, "jam", 2.5], ["", "Subtotal", 3.75 + order]]
    assert set(saved(rows, suffix=".csv")[0]["item"]) == {"tea", "jam"}


def test_merged_cells_that_cannot_be_filled_are_pointed_out(tmp_path):
    cell = '<table:table-cell office:value-type="string" {}><text:p>{}</text:p></table:table-cell>'
    rows = [
        cell.format("", "region") + cell.format("", "shop"),
        cell.format('table:number-rows-spanned="2"', "North") + cell.format("", "a"),
        "<table:covered-table-cell/>" + cell.format("", "b"),
    ]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="s">{table}</table:table>')
    frame, notes = read_with_notes(tmp_path / "t.ods")
    assert frame["shop"].tolist() == ["a", "b"] and "merged downwards" in notes[0]


def test_a_target_that_is_not_found_comes_with_the_other_sheets(tmp_path):
    with pd.ExcelWriter(file := tmp_path / "book.xlsx") as book:
        SALES.to_excel(book, sheet_name="Sales", index=False)
        SALES.assign(Churn=1).to_excel(book, sheet_name="Customers", index=False)
    for target, words in ((["Chrun"], ""), ([], "Predict churn.")):
        with pytest.raises(DSAgentError, match="and not 'Customers'"):
            understand(load_data(file, target), target, words, Options())


def test_totals_in_a_frame_are_pointed_out():
    rows = with_totals(["", "{} Total", ""])
    source = load_data(pd.DataFrame(rows[1:], columns=rows[0]))
    assert len(source.frame) == 27 and "positions 8, 17, 26" in source.notes[0]


def test_the_sheet_with_the_wanted_columns_is_read(tmp_path):
    with pd.ExcelWriter(file := tmp_path / "book.xlsx") as book:
        glossary = pd.DataFrame({"column": list(SALES), "meaning": "some words"})
        glossary.to_excel(book, sheet_name="About", index=False)
        SALES.to_excel(book, sheet_name="Data", index=False, startrow=2)
    source = load_data(file, ["sales"])
    assert source.frame.equals(SALES) and "sheet 'Data', and not 'About'" in source.notes[0]
    assert read_with_notes(file, Schema.of(SALES[["units", "item"]]))[0].equals(SALES)


def test_tables_of_a_folder_that_go_unused_are_named(tmp_path):
    for name in ("train", "shops", "prices", "holidays"):
        SALES.to_csv(tmp_path / f"{name}.csv", index=False)
    assert "not 'holidays.csv', 'prices.csv', 'shops.csv'" in load_data(tmp_path).notes[0]


def test_full_width_digits_and_loose_accents(saved):
    apart = unicodedata.normalize("NFD", "Orléans")
    rows = [
        [apart, "n", "area"],
        [apart, "１２．５", "10²"],
        ["Orléans", "－３", "5"],
        ["x", "٧", "6"],
    ]
    frame, _ = saved(rows, suffix=".csv")
    assert frame.to_dict("list") == {
        "Orléans": ["Orléans", "Orléans", "x"],
        "n": [12.5, -3, 7],
        "area": ["10²", "5", "6"],
    }


def test_a_workbooks_own_numbers_stand_beside_typed_ones(saved):
    frame, _ = saved([["a", "price"], ["x", 7.155], ["y", "1.234,5"], ["z", "3.985"]])
    assert frame["price"].tolist() == [7.155, 1234.5, 3985]
    frame, _ = saved([["a", "price"], ["x", 7.155], ["y", "12,50 €"]])
    assert frame["price"].tolist() == ["7.1550", "12,50 €"]


def test_codes_that_become_one_number_are_pointed_out(saved):
    assert "'250.1' and '250.10'" in saved([["a", "b"], ["250.1", 1], ["250.10", 2]], (), ".csv")[1]


ARFF = """\
% A comment, with a comma
@RELATION weather
@attribute 'wind speed' numeric
@ATTRIBUTE\tsky\t{sunny, 'light rain'}
@attribute note string
@attribute day DATE "yyyy-MM-dd"

@data
1.5,sunny,'dry, mostly',2024-03-01
% another
?,'light rain',?,2024-03-02
"""


def test_arff(tmp_path):
    (file := tmp_path / "t.arff").write_text(ARFF)
    expected = {
        "wind speed": [1.5, None],
        "sky": ["sunny", "light rain"],
        "note": ["dry, mostly", None],
        "day": ["2024-03-01", "2024-03-02"],
    }
    pd.testing.assert_frame_equal(read_with_notes(file)[0], pd.DataFrame(expected))
    file.write_text("@relation r\n@attribute a real\n@attribute b real\n@data\n{1 5}\n{0 2}\n")
    assert read_with_notes(file)[0].to_numpy().tolist() == [[0, 5], [2, 0]]
    file.write_text(ARFF.replace("1.5,sunny", "1.5,foggy"))
    with pytest.raises(DSAgentError, match=r"not valid ARFF.*foggy.*line 9"):
        read_with_notes(file)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.dta", pyreadstat.write_dta),
        ("t.sav", pyreadstat.write_sav),
        ("t.xpt", pyreadstat.write_xport),
    ],
)
def test_stata_spss_and_sas(tmp_path, name, write):
    days = [dt.date(2024, 3, 1), dt.date(2024, 3, 2)]
    frame = pd.DataFrame({"x": [1.5, None], "town": ["Bern", ""], "sex": [1, 2], "day": days})
    labels = {} if name == "t.xpt" else {"variable_value_labels": {"sex": {1: "m", 2: "f"}}}
    write(frame, str(tmp_path / name), **labels)
    read, _ = read_with_notes(tmp_path / name)
    expected = frame.assign(town=["Bern", None], sex=["m", "f"] if labels else [1.0, 2.0])
    pd.testing.assert_frame_equal(
        Schema.of(read).conform(read), Schema.of(expected).conform(expected)
    )
    (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(DSAgentError, match="could not be read as"):
        read_with_notes(tmp_path / name)


@pytest.mark.parametrize(
    ("words", "column"),
    [("Predict customer churn.", "Churn"), ("Predict the rent.", "Rent"), ("", "Rent")],
)
def test_a_target_in_words_chooses_the_sheet(tmp_path, words, column):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for names in (["Customer count", "Rent"], ["Age", "Churn"]):
            frame = pd.DataFrame([[1, 2], [5, 3]], columns=names)
            frame.to_excel(book, sheet_name=names[0], index=False)
    assert column in open_data(tmp_path / "t.xlsx", (), words, Options())[0].frame


def test_merged_cells_are_filled_in_a_binary_workbook(tmp_path):
    def record(kind, body=b""):
        return (
            bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7])
            + bytes([len(body)])
            + body
        )

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    sheet = record(129) + record(148, struct.pack("<4I", 0, 2, 0, 1)) + record(145)
    for number, row in enumerate([["region", "shop"], ["North", "a"], ["", "b"]]):
        sheet += record(0, struct.pack("<I21x", number))
        for column, value in enumerate(row):
            sheet += record(6, struct.pack("<2I", column, 0) + text(value)) if value else b""
    merge = record(177, struct.pack("<I", 1)) + record(176, struct.pack("<4I", 1, 2, 0, 0))
    sheet += record(146) + merge + record(178) + record(130)
    entry = record(156, struct.pack("<2I", 0, 1) + text("rId1") + text("shops"))
    link = '<Relationship Id="{}" Type="{}" Target="{}"/>'
    types = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(tmp_path / "t.xlsb", "w") as book:
        for part, kind, target in [
            ("_rels/.rels", "officeDocument", "xl/workbook.bin"),
            ("xl/_rels/workbook.bin.rels", "worksheet", "worksheets/sheet1.bin"),
        ]:
            line = link.format("rId1", f"{types}/{kind}", target)
            book.writestr(part, f"<Relationships>{line}</Relationships>")
        book.writestr("xl/workbook.bin", record(143) + entry + record(144) + record(132))
        book.writestr("xl/worksheets/sheet1.bin", sheet)
    frame, _ = read_with_notes(tmp_path / "t.xlsb")
    assert frame.to_dict("list") == {"region": ["North", "North"], "shop": ["a", "b"]}


def test_codes_that_differ_by_two_zeros_are_pointed_out(saved):
    assert "'1.1' and '1.100'" in saved([["a", "b"], ["1.1", 1], ["1.100", 2]], (), ".csv")[1]


@pytest.mark.parametrize(("value", "is_noted"), [("", True), ("0", True), ("0.5", False)])
def test_formulas_without_values_are_noted(saved, tmp_path, value, is_noted):
    saved([["a", "b", "twice"], *([n, n % 3, f"=2*A{n + 2}"] for n in range(6))])
    file = tmp_path / "valued.xlsx"
    with zipfile.ZipFile(tmp_path / "table.xlsx") as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(
                name, re.sub(rb"<v ?/>|<v></v>", f"<v>{value}</v>".encode(), old.read(name))
            )
    assert ("never to have been computed" in " ".join(read_with_notes(file)[1])) == is_noted
