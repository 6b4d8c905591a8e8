import pickle

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.tables.competition import load_data

TRAIN = "id,size,kind\n1,3.5,cat\n2,1.5,dog\n3,2.5,eel\n"
TEST = "id,size\n4,1.0\n5,2.0\n"


def folder_of(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    "sample", ["id,kind\n4,cat\n", "id,cat,dog,eel\n4,1,0,0\n", "id,prediction\n4,cat\n"]
)
def test_a_folder_gives_the_target_and_the_id(tmp_path, sample):
    files = {"train.csv": TRAIN, "train_extra.csv": TEST, "test.csv": TEST, "README.md": "Pets."}
    files |= {"sampleSubmission.csv": sample, "my_submission.csv": TEST}
    source = pickle.loads(pickle.dumps(load_data(folder_of(tmp_path, files))))
    found = source.competition
    assert (found.targets, found.id, source.description) == (("kind",), "id", "Pets.")
    assert (found.test.name, found.sample.name) == ("test.csv", "sampleSubmission.csv")
    assert source.frame.shape == (3, 3)


def test_an_unclear_folder_is_refused(tmp_path):
    with pytest.raises(DSAgentError, match="no training table"):
        load_data(tmp_path)
    with pytest.raises(DSAgentError, match=r"Any of 'a\.csv', 'b\.csv'"):
        load_data(folder_of(tmp_path, {"a.csv": TRAIN, "b.csv": TRAIN}))
    with pytest.raises(DSAgentError, match=r"no file .* Did you mean 'a\.csv'"):
        load_data(tmp_path / "aa.csv")


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_frames_of_any_library(make):
    assert load_data(make({"a": [1, 2]}), sep=None).frame["a"].tolist() == [1, 2]
    with pytest.raises(DSAgentError, match="'sep' applies to a file"):
        load_data(make({"a": [1, 2]}), sep=";")


@pytest.mark.parametrize(
    ("name", "targets"),
    [("titanic", ("Survived",)), ("house-prices", ("SalePrice",)), ("monsters", ("type",))],
)
def test_public_competitions(shared, name, targets):
    assert load_data(shared / "data" / name).competition.targets == targets


def test_the_test_file_is_read_as_the_training_file_is(tmp_path):
    files = {"train.csv": TRAIN.replace(",", " "), "test.csv": TEST.replace(",", " ")}
    found = load_data(folder_of(tmp_path, files), sep=" ").competition
    assert found.test_rows["size"].tolist() == [1, 2] and found.targets == ("kind",)
