"""How tables are linked, and the routes that lead from the main table to the others."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..errors import DSAgentError, listed, suggest
from .joint import key_name, parts_of

MAIN = "main"
MOST_HOPS = 4
EXAMPLE = '"orders.customer -> customers.id"'


@dataclass(frozen=True)
class Link:
    """A foreign key, and the key that it names."""

    table: str
    column: str
    parent: str
    key: str

    def __str__(self) -> str:
        return f"{self.table}.{self.column} -> {self.parent}.{self.key}"

    @classmethod
    def parse(cls, text: str, columns: Mapping[str, Iterable[str]]) -> "Link":
        """Read a link between two of these tables."""
        left, arrow, right = str(text).partition("->")
        if not arrow:
            raise DSAgentError(f"{text!r} is not a link. Write one as {EXAMPLE}.")
        use = f"in the link {text!r}"
        link = cls(*_split_key(left, columns, use), *_split_key(right, columns, use))
        if len(parts_of(link.column)) != len(parts_of(link.key)):
            raise DSAgentError(f"The two ends of the link {text!r} need as many columns each.")
        return link


def _split_key(text: str, columns: Mapping[str, Iterable[str]], use: str) -> tuple[str, str]:
    """Read `table.column` or `table.(column, column)`."""
    try:
        return split_column(text, columns, use)
    except DSAgentError:
        table, bracket, names = text.strip().partition(".(")
        if not (bracket and names.endswith(")")):
            raise
    parts = (split_column(f"{table}.{name}", columns, use)[1] for name in names[:-1].split(","))
    return table, key_name(parts)


def split_column(text: str, columns: Mapping[str, Iterable[str]], use: str) -> tuple[str, str]:
    """Read `table.column`. Either name may hold dots of its own."""
    text = text.strip()
    tables = sorted((name for name in columns if text.startswith(f"{name}.")), key=len)
    if not tables:
        name = text.partition(".")[0]
        raise DSAgentError(f"There is no table {name!r} ({use}). {suggest(name, columns)}")
    for table in reversed(tables):
        for column in columns[table]:
            if column.strip() == text[len(table) + 1 :].strip():
                return table, column
    table, column = tables[-1], text[len(tables[-1]) + 1 :]
    raise DSAgentError(
        f"The table {table!r} has no column {column!r} ({use}). {suggest(column, columns[table])}"
    )


@dataclass(frozen=True)
class Hop:
    """A link, followed up to the one parent row or down to the many child rows."""

    link: Link
    up: bool
    name: str  # of the table reached, with "by COLUMN" where several links lead there

    @property
    def table(self) -> str:
        return self.link.parent if self.up else self.link.table

    @property
    def start(self) -> str:
        """The column that it leaves from."""
        return self.link.column if self.up else self.link.key

    @property
    def end(self) -> str:
        return self.link.key if self.up else self.link.column


Route = tuple[Hop, ...]


def hops_from(table: str, links: Sequence[Link]) -> list[Hop]:
    """The main table is never a destination, since it holds the target."""
    found = [(link, True, link.parent) for link in links if link.table == table]
    found += [(link, False, link.table) for link in links if link.parent == table]
    reached = [name for _, _, name in found]  # so a link within a table counts twice
    return [
        Hop(link, up, name if reached.count(name) == 1 else f"{name} by {link.column}")
        for link, up, name in found
        if name != MAIN and (up or link.table != link.parent)
    ]


def routes(links: Sequence[Link], most_hops: int = MOST_HOPS) -> Iterator[Route]:
    """Yield the routes that go up to parents and then down to children, shortest first."""
    level: list[Route] = [(hop,) for hop in hops_from(MAIN, links)]
    for _ in range(most_hops):
        yield from level
        level = [
            (*route, hop)
            for route in level
            for hop in hops_from(route[-1].table, links)
            if (route[-1].up or not hop.up) and (hop.link, hop.up) not in _taken(route)
        ]


def _taken(route: Route) -> set[tuple[Link, bool]]:
    return {(hop.link, hop.up) for hop in route}


def reached(links: Sequence[Link]) -> set[str]:
    """Return the tables that a plan can read: the ends of routes, and their parents."""
    ends = {route[-1].table for route in routes(links)}
    return ends | {link.parent for link in links if link.table in ends} - {MAIN}


def find_route(names: Sequence[str], every: Sequence[Route]) -> Route:
    """Return the one shortest route that passes these tables in order, and ends at the last."""
    fitting = [route for route in every if _passes(route, names)]
    if not fitting:
        known = {hop.name for route in every for hop in route}
        if unknown := [name for name in names if name not in known]:
            raise DSAgentError(
                f"No link leads to a table {unknown[0]!r}. {suggest(unknown[0], sorted(known))} "
                'A parent of a table with many rows is read as its columns: "parent.column".'
            )
        raise DSAgentError(f"No chain of links passes {listed(names)}. See `links` in the task.")
    shortest = [route for route in fitting if len(route) == len(fitting[0])]
    if len(shortest) > 1:
        choices = " or ".join(f"tables[{listed(hop.name for hop in r)}]" for r in shortest)
        raise DSAgentError(f"Several routes lead to {names[-1]!r}. Write {choices}.")
    return shortest[0]


def shortest_names(route: Route, every: Sequence[Route]) -> tuple[str, ...]:
    """Return the fewest names for which `find_route` gives this route."""
    names = tuple(hop.name for hop in route)
    for tail in (names[-count:] for count in range(1, len(names))):
        rivals = (other for other in every if len(other) <= len(route) and other != route)
        if not any(_passes(other, tail) for other in rivals):
            return tail
    return names


def _passes(route: Route, names: Sequence[str]) -> bool:
    earlier = iter(route[:-1])
    return names[-1] in (route[-1].name, route[-1].table) and all(
        any(name in (hop.name, hop.table) for hop in earlier) for name in names[:-1]
    )
