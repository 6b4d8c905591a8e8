"""The largest input that is read."""

from ..errors import DSAgentError

MAX_BYTES = 8 * 2**30
MAX_COLUMNS = 25_000
MAX_FIELD_CHARACTERS = 10_000_000
# Real tables pack 5 to 50 times. Small files may pack better, so the ratio starts at a floor.
MAX_PACKING = 200
PACKING_FLOOR = 256 * 2**20


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise DSAgentError(
            f"{name} is {size / 2**30:,.1f} GiB, past the limit of {MAX_BYTES / 2**30:g} GiB. "
            "Take a sample of its rows, or load it yourself and pass the frame."
        )


def check_unpacked(name: str, packed: int, unpacked: int) -> None:
    limit = min(MAX_BYTES, max(PACKING_FLOOR, MAX_PACKING * packed))
    if unpacked > limit:
        raise DSAgentError(
            f"{name} unpacks past the limit of {limit / 2**20:,.0f} MiB for a file of its size. "
            "If you trust it, unpack it yourself, or load it and pass the frame."
        )


def check_columns(name: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise DSAgentError(
            f"{name} has {count:,} columns, past the limit of {MAX_COLUMNS:,}. "
            "Select or reduce columns first, and check that rows and columns are not swapped."
        )
