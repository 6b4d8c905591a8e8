import bz2
import gzip
import json
import lzma
import re
import zipfile

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from jupyter_dsagent import DSAgentError, read_table
from jupyter_dsagent.runtime.reading import limits
from jupyter_dsagent.runtime.reading.table import ReadingNote, read_chunks, read_with_notes
from jupyter_dsagent.runtime.schema import Schema

TABLE = pd.DataFrame(
    {
        "id": [1, 2, 3, 4, 5],
        "name": ["Müller, Anna", 'Bob "Bo" Hill', "José", "Zoë", "Eve"],
        "zip": ["01067", "75001", "29001", "03011", "00118"],
        "price": [1234.5, 19.99, np.nan, -7.25, 3.0],
        "sold": [True, False, True, False, True],
    }
)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, _, BODY = CLEAN.partition("\n")
EUROPEAN = TABLE.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")
PIPES = TABLE.to_csv(index=False, sep="|", quotechar="'", lineterminator="\n").replace("|", " | ")
BOXED = "".join(f"| {line} |\n" for line in PIPES.splitlines())
RULE = "+----+------+-----+-------+------+\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        frame, notes = read_with_notes(tmp_path / name, **options)
        return frame, " ".join(notes)

    return read


SAVED = {
    "clean": (CLEAN, ""),
    "byte-order mark": (CLEAN.encode("utf-8-sig"), ""),
    "utf-16": (CLEAN.encode("utf-16"), ""),
    "utf-16 with no mark": (CLEAN.encode("utf-16-le"), ""),
    "utf-16, big end first": (f"\ufeff{CLEAN}".encode("utf-16-be"), ""),
    "utf-32": (CLEAN.encode("utf-32"), ""),
    "cp1252": (CLEAN.encode("cp1252"), "Read the text as"),
    "crlf": (CLEAN.replace("\n", "\r\n"), ""),
    "cr": (CLEAN.replace("\n", "\r"), ""),
    "tabs": (TABLE.to_csv(index=False, sep="\t"), ""),
    "pipes": (TABLE.to_csv(index=False, sep="|"), ""),
    "backslashes": (CLEAN.replace('""', '\\"'), ""),
    "padding": (CLEAN.replace(",0", ", 0").replace("Eve", " Eve  "), ""),
    "decimal commas": (EUROPEAN, "decimal commas in 'price'"),
    "thousands points": (EUROPEAN.replace("1234,5", "1.234,5"), "decimal commas"),
    "thousands commas": (CLEAN.replace("1234.5", '"1,234.5"'), ""),
    "brackets": (CLEAN.replace("-7.25", "(7.25)"), ""),
    "gap word": (CLEAN.replace(",,", ",?,"), ""),
    "title": ("Sales, 2024\n\n" + CLEAN, "row 1 above the table: 'Sales | 2024'"),
    "comments": ('# made by: a, b, c, d, e\n# "5 rows, in EUR\n' + CLEAN, "above the table"),
    "comment as wide as the table": ("# a, b, c, d, e\n" + CLEAN, "row 1 above the table"),
    "comment inside": (CLEAN.replace("\n3", "\n# second batch\n3"), "row 4 as comments"),
    "text formulas": (re.sub(r",(\d{5}),", r',="\1",', CLEAN), ""),
    "quoted text formulas": (re.sub(r",(\d{5}),", r',"=""\1""",', CLEAN), ""),
    "psql": (PIPES.replace("\n", "\n----+----+---+---+---\n", 1) + "(5 rows)\n\n", "below the"),
    "markdown": (BOXED.replace("\n", "\n|---:|:---|---|---|---|\n", 1), "2 empty columns"),
    "mysql": (RULE + BOXED.replace("\n", f"\n{RULE}", 1) + RULE, "2 empty columns"),
    "units": (f"{HEADER}\n,,,EUR,\n{BODY}", "row 2 as units"),
    "dashes as units": (f"{HEADER}\n-,,,-,\n{BODY}", "row 2 as units"),
    "statistics": (CLEAN + ",Min,,-7.25,\n,Max,,1234.5,\n", "totals of other rows: 2 rows"),
    "footer": (CLEAN + "\nSource: our shop\n", "row 8 below the table"),
    "total": (CLEAN + "Total,,,1250.24,\n", "row 7 below the table"),
    "empty rows": (CLEAN.replace("\n3", "\n,,,,\n3") + ",,,,\n", "2 empty rows"),
    "empty columns": (CLEAN.replace("\n", ",,\n"), "2 empty columns"),
    "header again": (CLEAN.replace("\n3", f"\n{HEADER}\n3"), "row 4: the column names again"),
}


@pytest.mark.parametrize(("content", "said"), SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_table(read, content, said):
    frame, notes = read(content)
    pd.testing.assert_frame_equal(frame, TABLE)
    assert said in notes and bool(said) == bool(notes)


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed(read, suffix, pack):
    pd.testing.assert_frame_equal(read(pack(CLEAN.encode()), f"t.csv.{suffix}")[0], TABLE)


WRITERS = {
    "t.xlsx": lambda path: TABLE.to_excel(path, index=False, startrow=2, startcol=1),
    "t.parquet": lambda path: TABLE.set_index("id").to_parquet(path),
    "t.feather": TABLE.to_feather,
    "t.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "records.json": lambda path: TABLE.to_json(path, orient="records"),
    "columns.json": TABLE.to_json,
    "split.json": lambda path: TABLE.to_json(path, orient="split"),
    "index.json": lambda path: TABLE.to_json(path, orient="index"),
    "table.json": lambda path: TABLE.to_json(path, orient="table", index=False),
    "t.csv.zip": lambda path: TABLE.to_csv(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(tmp_path, name):
    WRITERS[name](tmp_path / name)
    pd.testing.assert_frame_equal(read_with_notes(tmp_path / name)[0], TABLE)


def test_sheets(tmp_path):
    file, days = tmp_path / "book.xlsx", pd.DataFrame({"day": pd.date_range("2024", periods=2)})
    with pd.ExcelWriter(file) as book:
        TABLE.to_excel(book, sheet_name="sales", index=False)
        days.to_excel(book, sheet_name="days", index=False)
    with pytest.warns(ReadingNote, match="Read the sheet 'sales', and not 'days'"):
        read_table(file)
    for sheet in ("days", 1, "1"):
        assert read_table(file, sheet=sheet)["day"].tolist() == days["day"].tolist()
    with pytest.raises(DSAgentError, match="Did you mean 'days'"):
        read_table(file, sheet="dayz")


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("name,age,city\nAnn,3,Rome\nBob,4,Bern\nCy,,\n", 3),
        ("name,city,job\nAnn,Rome,cook\nBob,Bern,vet\nCy,,\nDi,,\n", 4),
        ("item,n\nTotal,1\nMilk,2\nTotal,3\n", 3),
        ("country,2019,2020\nPeru,1.5,2\nChad,3,4\n", 2),
        (",a,b\n0,x,y\n1,z,w\n", 2),
        ('"a","b"\n"1",5,6\n"2",7,8\n"3",9,1\n', 3),
        ("1.5,7,cat\n2.5,3,dog\n0.5,4,cat\n", 3),
        ('id,text\n1,"two\nlines, here"\n2,one\n', 2),
        ("y\n1\n2\n", 2),
        ("BMI,age\n22.5,3\n30.1,4\n", 2),
        ("id,a,b\nc1,unknown,tbd\n" + "c2,1,2\n" * 5, 6),
    ],
)
def test_no_data_row_is_taken_for_something_else(read, content, rows):
    assert len(read(content)[0]) == rows


def test_what_is_doubtful_is_said_and_can_be_settled(read):
    content = "item;weight\na;1.250\nb;2.500\n"
    frame, notes = read(content)
    assert frame["weight"].tolist() == [1.25, 2.5] and "--decimal ','" in notes
    frame, notes = read(content, decimal=",")
    assert frame["weight"].tolist() == [1250, 2500] and not notes
    assert "row 3 with too few fields" in read("a,b,c\n1,2,3\n4,5\n6,7,8\n")[1]
    assert "at spaces" in (notes := read('"a" "b"\n"x" 1 2\n')[1]) and "one name short" in notes
    assert "repeat to 'a.1'" in read("a,a\n1,2\n")[1]


def test_options_override_detection(read):
    assert list(read("7,9\n1,2\n", header=0)[0]) == ["7", "9"]
    assert list(read("a b\n1 2\n", sep=" ")[0]) == ["a", "b"]
    assert read("a,b\nÅse,1\n".encode("mac_roman"), encoding="mac_roman")[0]["a"][0] == "Åse"


def test_text_that_resembles_gaps_or_numbers_stays(read):
    frame, _ = read("land,roof,card\nNA,None,1234567890123456789012\nDE,Tile,1\nFR,N/A,2\n")
    assert frame["land"].tolist() == ["NA", "DE", "FR"]
    assert frame["roof"].dropna().tolist() == ["None", "Tile"]
    assert frame["card"][0] == "1234567890123456789012"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_a_late_accent_settles_the_encoding(read, encoding, line_end):
    lines = ["name,n", *[f"{'Anna ' * 20},1"] * 5_000, "Zoë,2", ""]
    frame, _ = read(line_end.join(lines).encode(encoding))
    assert frame["name"].iloc[-1] == "Zoë"


def test_a_line_of_spaces_is_no_row_to_predict(read):
    schema = Schema.of(pd.DataFrame({"a": [1], "b": [2]}))
    assert len(read("a,b\n1,2\n  \n,\n3,4\n", schema=schema)[0]) == 3


def test_text_in_a_workbook_follows_its_decimal_commas(tmp_path):
    typed = pd.DataFrame({"price": ["1.234,5", "7,25"], "count": ["3.985", "12"]})
    typed.to_excel(tmp_path / "t.xlsx", index=False)
    frame, notes = read_with_notes(tmp_path / "t.xlsx")
    assert frame["count"].tolist() == [3985, 12] and "--decimal '.'" in " ".join(notes)


@pytest.mark.parametrize(
    ("content", "name", "options", "message"),
    [
        ("", "t.csv", {}, "is empty"),
        (" \n\n", "t.csv", {}, "is empty"),
        ("a,b\n", "t.csv", {}, "column names but no rows"),
        (bytes(range(256)) * 20, "t.csv", {}, "binary file"),
        (gzip.compress(CLEAN.encode(), mtime=0), "t.csv", {}, "binary file"),
        (b"PK\x03\x04" + bytes(range(256)), "t.csv", {}, "binary file"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "t.csv", {}, "Row 4 .* 3 fields"),
        ('a,b\n1,x\n2,"open\n3,y\n4,z\n', "t.csv", {}, "Line 3 .* quote"),
        ("a,b\né,1\n".encode("cp1252"), "t.csv", {"encoding": "utf-8"}, "not all utf-8"),
        (CLEAN, "t.csv", {"encoding": "klingon"}, "no text encoding"),
        (CLEAN, "t.csv", {"sheet": "a"}, "does not apply"),
        (CLEAN, "t.csv", {"sep": ";;"}, "one character"),
        (CLEAN, "t.csv", {"header": 40}, "nothing in row 40"),
        (CLEAN, "t.xlsx", {}, "as a workbook"),
        (CLEAN, "t.parquet", {}, "as Parquet"),
        (CLEAN, "t.zip", {}, "could not be read"),
        (gzip.compress(CLEAN.encode())[:-20], "t.csv.gz", {}, "could not be read"),
        ('{"a": 1}\n{"a": \n', "t.jsonl", {}, "not valid JSON.*line 3"),
        ("name,price\nA,2,5\nB,3,1\n", "t.csv", {}, "Row 2 .* 3 fields"),
        ('{"a": [{"x": 1}], "b": [{"y": 1}, {"y": 2}]}', "t.json", {}, "several, under 'a', 'b'"),
        ("[1, 2]", "t.json", {}, "not a table"),
        ("a," * limits.MAX_COLUMNS + "a\n1,2\n", "t.csv", {"sep": ","}, "limit of 25,000"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_refusals_name_the_cause(read, content, name, options, message):
    with pytest.raises(DSAgentError, match=message):
        read(content, name, **options)


def test_limits_on_size(read, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PACKING_FLOOR", 10_000)
    with pytest.raises(DSAgentError, match="unpacks past the limit"):
        read(gzip.compress(b"1,2\n" * 500_000), "t.csv.gz")
    with zipfile.ZipFile(tmp_path / "b.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", " " * 2_000_000)
    with pytest.raises(DSAgentError, match="unpacks past the limit"):
        read_table(tmp_path / "b.xlsx")
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    with pytest.raises(DSAgentError, match="past the limit of"):
        read(CLEAN)


def test_chunks_keep_every_row_and_the_training_types(tmp_path):
    schema = Schema.of(pd.DataFrame({"code": ["A1", "7"], "size": [1.5, 2.0]}))
    lines = [f"1.50;{n},5" for n in range(250)]
    lines[120] = ";"
    (tmp_path / "new.csv").write_text("\n".join(["code;size", *lines, "", "Source: us"]))
    with pytest.warns(ReadingNote, match="below the table"):
        chunks = list(read_chunks(tmp_path / "new.csv", schema, rows=100))
    whole = pd.concat(chunks, ignore_index=True)
    assert [len(chunk) for chunk in chunks] == [100, 100, 50]
    assert set(whole["code"].dropna()) == {"1.50"} and whole.loc[120].isna().all()
    assert whole["size"][249] == 249.5


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(
            st.integers(-(10**17), 10**17),
            st.floats(allow_nan=False),
            st.text('ab ,;"\né', max_size=8).map("x{}y".format),
        ),
        min_size=3,
        max_size=12,
    ),
    sep=st.sampled_from(",;\t|"),
)
def test_what_pandas_writes_is_read_back(tmp_path_factory, rows, sep):
    frame, file = pd.DataFrame(rows, columns=["n", "x", "text"]), tmp_path_factory.mktemp("r") / "t"
    frame.to_csv(file, index=False, sep=sep, lineterminator="\n")
    pd.testing.assert_frame_equal(read_with_notes(file)[0], frame, check_exact=True)


@pytest.mark.parametrize(
    ("name", "shape", "column", "first"),
    [
        ("AirQualityUCI.csv", (9357, 15), "AH", 0.7578),
        ("table-with-accents.csv", (638, 8), "Année", 2013),
        ("googleplaystore.csv", (10841, 13), "Installs", "10,000+"),
        ("utf-16le_encoded.csv", (327, 19), "Reporting_period", "2010-11"),
        # 28 years and 342 months, without the empty row between them.
        (
            "milk.csv",
            (370, 23),
            "AVAILABILITY of RAW MILK UK Milk   Production million litres",
            14718.2,
        ),
        ("airedale.csv", (53, 8), "Amount", 43774.58),
        ("Datagov_FY10_EDU_recp_by_State.csv", (53, 9), "TOTAL", 19582),
        ("deaths.xlsx", (10, 6), "Date of death", pd.Timestamp("2016-01-10")),
    ],
)
def test_public_files(shared, name, shape, column, first):
    frame, _ = read_with_notes(shared / "messy" / name)
    assert (frame.shape, frame[column][0]) == (shape, first)


@pytest.mark.skipif(chardet.__version__ < "7", reason="chardet 5 knows few code pages")
@pytest.mark.parametrize(
    ("values", "encoding"),
    [
        ("£5 £7 x", "cp1252"),
        ("Muñoz Smith Lee", "cp1252"),
        ("5°C 7°C 3µg", "cp1252"),
        ("Gdańsk Poznań Wrocław", "cp1250"),
        ("Dvořák Novak Smith", "cp1250"),
        ("Muğla Ankara Izmir", "cp1254"),
        ("Iaşi Braşov Constanţa", "cp1250"),
        ("Zoë Smith Lee", "cp1252"),
        ("да нет да", "cp1251"),
        ("Москва Казань Самара", "utf-16-le"),
        ("東京 さいたま 大阪", "iso2022_jp"),
        ("台北 高雄 臺中", "big5"),
        ("Šiauliai Panevėžys Klaipėda", "cp1257"),
        ("กรุงเทพ เชียงใหม่ ภูเก็ต", "cp874"),
    ],
)
def test_a_few_signs_do_not_make_a_western_file_foreign(read, values, encoding):
    frame, _ = read(named_rows(values).encode(encoding))
    assert list(frame["name"][:3]) == values.split()


def test_a_guessed_encoding_is_stated_with_a_word_as_read(read):
    notes = read(named_rows("Müller Köln Straße").encode("cp1252"))[1]
    assert ", giving 'Müller'. --encoding" in notes


@pytest.mark.skipif(chardet.__version__ < "7", reason="chardet 5 knows few code pages")
def test_a_close_guess_shows_a_word_in_both_readings(read):
    notes = str(read(named_rows("Muñoz José Málaga").encode("cp1252"))[1])
    assert "Muñoz" in notes and "Muńoz" in notes and "--encoding" in notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32", "cp1251"])
@pytest.mark.parametrize("plain", [0, 3000])
def test_a_long_file_is_known_by_the_lines_that_tell(read, encoding, plain):
    names = ["Smith"] * plain + ["Москва", "Казань", "Самара"] * 400
    frame, _ = read("".join(f"{name},1\n" for name in ["name", *names]).encode(encoding), header=0)
    assert frame["name"].tolist() == names


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('"a" "b"\n"x y" "u, v" 1.5\n"z" "w\\"" NA\n', {"a": ["u, v", 'w"'], "b": [1.5, np.nan]}),
        ("a\tb\ngene1\t1\t2\ngene2\t3\t4\n", {"a": [1, 3], "b": [2, 4]}),
        ('"a","b"\n"7",1,2\n"4",3,4\n', {"a": [1, 3], "b": [2, 4]}),
        ("# a b\n1.0e+00 2.0e+00\n3.0e+00 4.0e+00\n", {"a": [1, 3], "b": [2, 4]}),
        ("  a   b\n  1  20\n 30   4\n", {"a": [1, 30], "b": [20, 4]}),
        ("#,a\n#1,x\n#2,y\n", {"#": ["#1", "#2"], "a": ["x", "y"]}),
        ("## v4\n#id,a\nx,u\ny,v\n", {"#id": ["x", "y"], "a": ["u", "v"]}),
        ("# of rooms,a\n3,u\n4,v\n", {"# of rooms": [3, 4], "a": ["u", "v"]}),
        ("full name\nAnn Lee\nBo Hill\n", {"full name": ["Ann Lee", "Bo Hill"]}),
        ("flat size\n12 sqm\n13 sqm\n", {"flat size": ["12 sqm", "13 sqm"]}),
        ("#f00,1\n#0f0,2\nred,3\n", {"0": ["#f00", "#0f0", "red"], "1": [1, 2, 3]}),
        ("price\n1,5\n2,75\n3\n", {"price": [1.5, 2.75, 3]}),
    ],
)
def test_what_other_programs_write(read, content, expected):
    frame = read(content)[0].drop(columns="Unnamed: 0", errors="ignore")
    np.testing.assert_equal(frame.to_dict("list"), expected)


ROWS = [{"id": 12345678901234567, "n": 1}, {"id": None, "n": None}, {"id": 7, "n": 3}]
COLUMNS = {name: [row[name] for row in ROWS] for name in ROWS[0]}


@pytest.mark.parametrize(
    "document",
    [ROWS, COLUMNS, {"rows": ROWS, "errors": []}, {"data": {"rows": ROWS}, "meta": {"n": 3}}, None],
)
def test_a_long_id_beside_a_gap_keeps_its_digits(tmp_path, document):
    if document is None:
        parquet.write_table(pa.table(COLUMNS), file := tmp_path / "t.parquet")
    else:
        (file := tmp_path / "t.json").write_text(json.dumps(document))
    expected = {"id": ["12345678901234567", np.nan, "7"], "n": [1, np.nan, 3]}
    np.testing.assert_equal(read_table(file).to_dict("list"), expected)


def test_codes_that_would_be_one_number_stay_text_where_they_are_labels(read):
    few = "code,n\n" + "250.1,1\n250.10,2\n" * 5
    many = few + "".join(f"{n}.5,3\n" for n in range(30))
    assert set(read(few)[0]["code"]) == {"250.1", "250.10"}
    assert read(many, wanted=["code"])[0]["code"][1] == "250.10"
    frame, notes = read(many)
    assert frame["code"][1] == 250.1 and "as one number" in notes


def test_a_surveys_questions_and_their_ids_are_no_answers(read):
    names = ["ResponseId", "Progress", "Q1", "Q2"]
    questions = "Response ID,Progress,How old were you when you first heard of our shop?,How often?"
    ids = ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(4))
    answers = [f"R_{n},100,{20 + n},{n % 3}" for n in range(12)]
    frame, notes = read("\n".join([",".join(names), questions, ids, *answers]))
    assert list(frame) == names and frame["Q1"].tolist() == list(range(20, 32))
    assert "2 rows (from row 2)" in notes


@pytest.mark.parametrize(
    ("last", "said"),
    [
        ('7,"Best film,1\n8,ok,2\n9,size 5",3\n', "A quote joins line 14 to the next"),
        ('7,"two\nlines",1\n', ""),
        ("\nkey,name,age\n1,Ann,31\n", "row 15, which may start another table"),
        ("\n7,Ann,31\n", ""),
        ("7,Max,31\n", ""),
        ("7,Max,31\n8,Min,2\n", "Kept 2 rows (from row 14)"),
    ],
)
def test_rows_that_may_be_something_else_are_pointed_out(read, last, said):
    notes = read("id,name,n\n" + "".join(f"{n},a{n},{n % 5}\n" for n in range(12)) + last)[1]
    assert said in notes if said else not notes


@pytest.mark.parametrize("orient", ["index", "columns"])
def test_json_with_named_rows_is_not_turned_on_its_side(read, orient):
    table = pd.DataFrame({"age": [31, 40, 52], "town": list("xyz")}, ["ann", "bo", "cy"])
    frame, _ = read(table.to_json(orient=orient), "t.json")
    assert frame.to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize("orient", ["index", "columns"])
@pytest.mark.parametrize("values", [[1.5, 2.5, 3.5], list("xyz")])
def test_json_of_one_type_is_laid_out_by_a_known_name_or_with_a_note(read, orient, values):
    tall = pd.DataFrame({"a": values, "b": values[::-1]}, ["ann", "bo", "cy"])
    frame, notes = read(tall.to_json(orient=orient), "t.json")
    assumed = tall if orient == "columns" else tall.T
    assert frame.to_dict("list") == assumed.to_dict("list")
    assert f"Took {', '.join(map(repr, assumed.index))} as rows" in notes
    for known in ({"wanted": ["bo"]}, {"schema": Schema.of(tall.T)}):
        frame, notes = read(tall.T.to_json(orient=orient), "t.json", **known)
        assert frame.to_dict("list") == tall.T.to_dict("list") and not notes


def test_a_known_name_outweighs_numbered_keys_in_json(read):
    text = '{"ann": {"2019": 1, "2020": 2}, "bo": {"2019": 3, "2020": 4}}'
    assert read(text, "t.json", wanted=["2020"])[0]["2020"].tolist() == [2, 4]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "layout", [{"orient": "records", "lines": True}, {"orient": "records", "indent": 2}, {}]
)
def test_json_is_known_under_any_suffix(read, layout, encoding):
    table = pd.DataFrame({"age": [31, 40, 52], "town": list("xyz")})
    for name in ("t.txt", "t.csv", "t"):
        frame, _ = read(table.to_json(**layout).encode(encoding), name)
        assert frame.to_dict("list") == table.to_dict("list")


def test_brackets_alone_do_not_make_json(read):
    assert list(read("[id],[name]\n1,a\n2,b\n")[0]) == ["[id]", "[name]"]
    assert read('{"a": 1}\t5\n{"a": 2}\t6\n', sep="\t")[0].shape == (2, 2)
    for text, cause in [
        ('[{"a": 1}, {"a": ', "not valid JSON"),
        ('{"a": 1}\tx\n{"a": 2}\ty\n', "give --sep"),
        ("[[1, 2], [3, 4]]", "not a table"),
    ]:
        with pytest.raises(DSAgentError, match=cause):
            read(text, "t.txt")


def named_rows(values):
    return "id,name,value\n" + "".join(
        f"{n},{values.split()[n % 3]},{n * 1.5}\n" for n in range(500)
    )
