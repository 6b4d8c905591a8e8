"""Read a database's tables. Nothing is written, and no password leaves this module."""

import importlib
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import pandas as pd

from ..errors import DSAgentError

URL = re.compile(r"[a-z][a-z0-9_]+(\+\w+)?://", re.IGNORECASE)
SECRET_PARAMETER = re.compile(r"pass|pwd|secret|token|key|cred|odbc_connect", re.IGNORECASE)
READS = re.compile(r"(?is)(\s|\(|--[^\n]*\n|/\*.*?\*/)*(select|with|values|from|table)\b")
CHUNK_ROWS = 200_000
# (table, its columns, the parent, its columns)
ForeignKey = tuple[str, list[str], str, list[str]]


class Connection(Protocol):
    def names(self) -> list[str]: ...
    def count(self, name: str) -> int: ...
    def table(self, name: str) -> pd.DataFrame: ...
    def query(self, text: str) -> pd.DataFrame: ...
    def foreign_keys(self) -> list[ForeignKey]: ...


def is_url(place: object) -> bool:
    return bool(URL.match(place)) if isinstance(place, str) else hasattr(place, "drivername")


def database_kind(path: Path) -> str | None:
    """Tell a SQLite or DuckDB file by its first bytes, whatever it is called."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        head = file.read(16)
    return "sqlite" if head == b"SQLite format 3\0" else "duckdb" if head[8:12] == b"DUCK" else None


def public_address(url: Any) -> str:
    """Return a URL without its password and other secrets."""
    parsed = _parsed(url)
    secret = [name for name in parsed.query if SECRET_PARAMETER.search(name)]
    return parsed.difference_update_query(secret)._replace(password=None).render_as_string()


@contextmanager
def connected(place: Any) -> Iterator[Connection]:
    """Open a URL or a database file, for reading only."""
    if is_url(place) and (url := _parsed(place)).get_backend_name() in ("sqlite", "duckdb"):
        place = Path(url.database or "").expanduser()
        if database_kind(place) is None:
            raise DSAgentError(f"There is no database at {place}. Check the path in the URL.")
    is_duck = isinstance(place, Path) and database_kind(place) == "duckdb"
    with _duck(place) if is_duck else _alchemy(place) as connection:
        yield connection


def query_frames(frames: dict[str, pd.DataFrame], text: str) -> pd.DataFrame:
    """Run a query on tables that came from no database."""
    with _duck(None) as duck:
        for name, frame in frames.items():
            duck.connection.register(name, frame)
        return duck.query(text)


def _library(name: str) -> ModuleType:
    # By name, so that an export asks for these libraries only where it reads a database.
    try:
        return importlib.import_module(name)
    except ImportError:
        raise DSAgentError(f"This needs {name}. Install it with `pip install {name}`.") from None


def _parsed(url: Any) -> Any:
    alchemy = _library("sqlalchemy")
    try:
        parsed = alchemy.make_url(url)
    except (alchemy.exc.ArgumentError, ValueError):
        parsed = None
    # With a bare @ in the password, its end is taken for the host, which errors would quote.
    if parsed is None or "@" in f"{parsed.host}{parsed.database}":
        raise DSAgentError(
            "The database's URL cannot be read. Write it as postgresql://USER:PASSWORD@HOST/NAME, "
            "with %40 for an @ in the password."
        )
    return parsed


def _checked_query(text: str) -> str:
    text = text.strip().rstrip(";")
    ends = (match.end() for match in re.finditer(";", text))
    if not READS.match(text) or any(sqlite3.complete_statement(text[:end]) for end in ends):
        raise DSAgentError("`query` must be one SELECT statement. A database is only read.")
    return text


@contextmanager
def _alchemy(place: Any) -> Iterator["_Alchemy"]:
    alchemy, url = _library("sqlalchemy"), None if isinstance(place, Path) else _parsed(place)
    label = place.name if url is None else public_address(url)
    try:
        if url is None:
            uri = f"{place.resolve().as_uri()}?mode=ro"
            engine = alchemy.create_engine(
                "sqlite://",
                creator=lambda: sqlite3.connect(uri, uri=True),
                poolclass=alchemy.NullPool,
            )
        else:
            engine = alchemy.create_engine(url, poolclass=alchemy.NullPool)
        with engine.connect() as connection:
            if engine.name == "postgresql":
                # All tables then come from one moment.
                connection.execution_options(
                    postgresql_readonly=True, isolation_level="REPEATABLE READ"
                )
            yield _Alchemy(alchemy, connection)  # and is rolled back
    except ImportError as error:
        raise DSAgentError(
            f"{label} needs the driver {error.name}. Install it. For PostgreSQL, `pip install "
            '"psycopg[binary]"` and start the URL with postgresql+psycopg://.'
        ) from None
    except alchemy.exc.SQLAlchemyError as error:
        cause = " ".join(str(getattr(error, "orig", error)).split())
        hidden = (
            [] if url is None else [v for k, v in url.query.items() if SECRET_PARAMETER.search(k)]
        )
        for secret in filter(None, [url and url.password, *hidden]):
            cause = cause.replace(str(secret), "***")
        raise DSAgentError(f"{label} cannot be read: {cause}") from None


class _Alchemy:
    def __init__(self, alchemy: ModuleType, connection: Any) -> None:
        self._sql, self._connection = alchemy, connection
        self._inspector = alchemy.inspect(connection)

    def names(self) -> list[str]:
        return sorted([*self._inspector.get_table_names(), *self._inspector.get_view_names()])

    def count(self, name: str) -> int:
        return self._connection.scalar(self._select(self._sql.func.count(), name))

    def table(self, name: str) -> pd.DataFrame:
        select = self._select(self._sql.text("*"), name)
        # Folds are drawn by position, and a server's order changes with every update.
        key = self._inspector.get_pk_constraint(name)["constrained_columns"]
        select = select.order_by(*(self._sql.column(self._quoted(part)) for part in key))
        return _frame(self._connection.execute(select.execution_options(stream_results=True)))

    def query(self, text: str) -> pd.DataFrame:
        options = {"no_parameters": True}
        return _frame(self._connection.exec_driver_sql(_checked_query(text), None, options))

    def foreign_keys(self) -> list[ForeignKey]:
        return [
            (name, key["constrained_columns"], key["referred_table"], self._referred(key))
            for name in self._inspector.get_table_names()
            for key in self._inspector.get_foreign_keys(name)
        ]

    def _referred(self, key: Any) -> list[str]:
        """In SQLite, a reference may leave the parent's primary key unnamed."""
        parents = [n for n in self.names() if n.casefold() == key["referred_table"].casefold()]
        if key["referred_columns"] or not parents:
            return key["referred_columns"]
        return self._inspector.get_pk_constraint(parents[0])["constrained_columns"]

    def _select(self, what: Any, name: str) -> Any:
        return self._sql.select(what).select_from(self._sql.table(self._quoted(name)))

    def _quoted(self, name: str) -> Any:
        return self._sql.quoted_name(name, True)


def _frame(result: Any) -> pd.DataFrame:
    names = list(result.keys())
    chunks = [
        pd.DataFrame({i: _column(values) for i, values in enumerate(zip(*rows, strict=True))})
        for rows in result.partitions(CHUNK_ROWS)
    ]
    if not chunks:
        return pd.DataFrame(columns=names)
    return pd.concat(chunks, ignore_index=True).infer_objects().set_axis(names, axis=1)


def _column(values: tuple[Any, ...]) -> pd.Series:
    kind = pd.api.types.infer_dtype(values)
    # As floats, long keys beside a NULL would run together.
    types = {"integer": "Int64" if None in values else "int64", "decimal": "float64"}
    column = pd.Series(values, dtype=types.get(kind))
    return pd.to_datetime(column, errors="coerce") if kind == "date" else column


@contextmanager
def _duck(path: Path | None) -> Iterator["_Duck"]:
    duckdb = _library("duckdb")
    try:
        place, config = str(path or ":memory:"), {"enable_external_access": False}
        with closing(duckdb.connect(place, read_only=bool(path), config=config)) as connection:
            yield _Duck(connection)
    except duckdb.Error as error:
        is_open = isinstance(error, duckdb.ConnectionException | duckdb.IOException)
        remedy = " Close any other connection to it." if is_open else ""
        label = path.name if path else "The query"
        raise DSAgentError(f"{label} cannot be read: {error}{remedy}") from None


class _Duck:
    def __init__(self, connection: Any) -> None:
        self.connection = connection

    def names(self) -> list[str]:
        return [name for (name,) in self.connection.execute("SHOW TABLES").fetchall()]

    def count(self, name: str) -> int:
        return self._relation(name).shape[0]

    def table(self, name: str) -> pd.DataFrame:
        return self._relation(name).df()

    def query(self, text: str) -> pd.DataFrame:
        return self.connection.execute(_checked_query(text)).df()

    def foreign_keys(self) -> list[ForeignKey]:
        return self.connection.execute(
            "SELECT table_name, constraint_column_names, referenced_table, referenced_column_names "
            "FROM duckdb_constraints() WHERE constraint_type = 'FOREIGN KEY'"
        ).fetchall()

    def _relation(self, name: str) -> Any:
        return self.connection.table('"' + name.replace('"', '""') + '"')
