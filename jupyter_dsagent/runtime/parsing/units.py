"""Units that convert into each other, each with its size in its family."""

from collections.abc import Collection, Mapping

CURRENCY_SIGNS = "$€£¥₹₩₽₺"
CURRENCY_CODES = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "Rs": "₹", "Rs.": "₹"}
CURRENCY_CODES |= {"JPY": "¥", "CHF": "CHF"}


def _family(sizes: Mapping[str, float]) -> dict[str, float]:
    return {unit: size for units, size in sizes.items() for unit in units.split("|")}


MULTIPLES = _family(
    {"": 1, "k|thousand": 1e3, "lakh|lakhs|lac": 1e5, "m|mn|million": 1e6, "cr|crore": 1e7}
    | {"b|bn|billion": 1e9}
)
TIMES = _family(
    {"s|sec|secs|second|seconds": 1, "m|min|mins|minute|minutes": 60}
    | {"h|hr|hrs|hour|hours": 3600, "d|day|days": 86400, "w|wk|wks|week|weeks": 604800}
    | {"mo|mon|mos|month|months": 2629800, "y|yr|yrs|year|years": 31557600}
)
LENGTHS = _family(
    {"mm": 1, "cm": 10, "m|metre|metres|meter|meters": 1e3, "km|kms": 1e6}
    | {'in|inch|inches|"': 25.4, "ft|feet|foot|'": 304.8, "mi|mile|miles": 1609344}
)
MASSES = _family(
    {"mg": 1e-3, "g|gram|grams": 1, "kg|kgs|kilogram|kilograms": 1e3, "t|tonne|tonnes": 1e6}
    | {"oz": 28.349523125, "lb|lbs": 453.59237}
)
MONTHS = _family({"y|yr|yrs|year|years": 12, "m|mo|mon|mos|month|months": 1})
BYTES = _family({"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12})
VOLUMES = _family({"ml|cc": 1, "cl": 10, "l|litre|litres|liter|liters": 1e3})
FAMILIES = (MULTIPLES, MONTHS, TIMES, LENGTHS, MASSES, BYTES, VOLUMES)


def families_of(units: Collection[str]) -> list[dict[str, float]]:
    """Return the families that hold all these units. "m" alone is in several."""
    return [family for family in FAMILIES if set(units) <= set(family)]
