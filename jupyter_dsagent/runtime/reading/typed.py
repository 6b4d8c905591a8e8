"""Formats that carry their own types: Parquet, Feather, ARFF, Stata, SPSS and SAS."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from ..coercion import plain_values, to_text
from ..errors import DSAgentError
from .files import PACKED, open_bytes, read_bytes, suffix_of
from .limits import check_columns
from .text import open_text

ARFF_DATE = re.compile(r"""(?i)^(\s*@attribute +(?:'.*?'|".*?"|\S+)) +date\b.*""")
STATISTICS_READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def arrow_frames(path: Path, kind: str, rows: int | None) -> Iterator[pd.DataFrame]:
    """Yield a Parquet or Feather file whole, or `rows` at a time."""
    with open_bytes(path) as stream:
        source = pa.BufferReader(stream.read()) if path.suffix.lower() in PACKED else stream
        try:
            if kind == "parquet":
                file = parquet.ParquetFile(source)
                check_columns(path.name, len(file.schema_arrow))
                parts = file.iter_batches(rows) if rows else [file.read()]
            else:
                table = pa.ipc.open_file(source).read_all()
                parts = table.to_batches(rows) if rows else [table]
            for part in parts:
                exact = partial(part.to_pandas, integer_object_nulls=True)
                frame = with_long_integers(part.to_pandas(), exact)
                named = [name for name in frame.index.names if name and name not in frame]
                yield (frame.reset_index(named) if named else frame).reset_index(drop=True)
        except pa.ArrowException as error:
            raise DSAgentError(
                f"{path.name} could not be read as {kind.title()}: {error} Export it again."
            ) from error


def with_long_integers(frame: pd.DataFrame, exact: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """Keep long ids that stand beside gaps as text, since the floats that hold gaps round them.

    `exact` reads the table again, with its integers as objects.
    """
    floats = ((name, column) for name, column in frame.items() if column.dtype == float)
    if not (long := [name for name, column in floats if column.abs().max() >= 2**53]):
        return frame
    again = exact()[long].select_dtypes(exclude="number")
    return frame.assign(**{name: to_text(column) for name, column in again.items()})


def statistics_frame(path: Path, encoding: str | None) -> pd.DataFrame:
    """Read a Stata, SPSS or SAS file, with its value labels in place of their codes."""
    import pyreadstat

    suffix = suffix_of(path)
    reader = getattr(pyreadstat, STATISTICS_READERS[suffix])
    options = {"apply_value_formats": True} if suffix not in (".sas7bdat", ".xpt") else {}
    try:
        frame, _ = reader(
            read_bytes(path), **options, **({"encoding": encoding} if encoding else {})
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise DSAgentError(
            f"{path.name} could not be read as a {suffix} file: {error}. Export it again, or name "
            "its --encoding."
        ) from error
    frame = frame.apply(plain_values)
    return frame.mask(frame.isin([""]))  # these programs have no other gap in text


def arff_frame(path: Path, encoding: str) -> pd.DataFrame:
    import arff

    with open_text(path, encoding) as text:
        # The library knows no dates, which the preprocess cell reads from text anyway.
        lines = (ARFF_DATE.sub(r"\1 string", line.lstrip("\ufeff").expandtabs(1)) for line in text)
        try:
            content = arff.load(lines)
        except arff.ArffException as error:
            raise DSAgentError(f"{path.name} is not valid ARFF: {error} Mend it there.") from error
    frame = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    return frame.infer_objects()
