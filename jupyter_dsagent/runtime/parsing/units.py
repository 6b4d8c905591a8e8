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
    {"mm|millimetres|millimeters": 1, "cm|centimetres|centimeters": 10}
    | {"m|metre|metres|meter|meters": 1e3, "km|kms|kilometres|kilometers": 1e6}
    | {'in|inch|inches|"': 25.4, "ft|feet|foot|'": 304.8, "yd|yds|yards": 914.4}
    | {"mi|mile|miles": 1609344}
)
MASSES = _family(
    {"mg": 1e-3, "g|gram|grams": 1, "kg|kgs|kilo|kilos|kilogram|kilograms": 1e3}
    | {"t|tonne|tonnes": 1e6, "oz|ounce|ounces": 28.349523125, "lb|lbs|pound|pounds": 453.59237}
)
MONTHS = _family({"y|yr|yrs|year|years": 12, "m|mo|mon|mos|month|months": 1})
BYTES = _family({"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "mib": 2**20, "gib": 2**30})
VOLUMES = _family({"ml|cc": 1, "cl": 10, "l|litre|litres|liter|liters": 1e3})
AREAS = _family(
    {"m²|m2|sqm|sq m|sq. m": 1, "ft²|sqft|sq ft|sq. ft|sq.ft": 0.09290304}
    | {"acre|acres": 4046.8564224, "ha|hectare|hectares": 1e4, "km²|km2": 1e6}
)
SPEEDS = _family({"km/h|kmh|kph|kmph": 1, "mph": 1.609344, "m/s": 3.6, "kn|knots": 1.852})
ENERGIES = _family({"wh": 1, "kwh": 1e3, "mwh": 1e6})
# Each is one unit in its several spellings.
OTHERS = ("°c|℃|c|degc|deg c|celsius", "°f|℉|f|degf|deg f|fahrenheit", "%|percent|per cent|pct")
FAMILIES = (
    *(MULTIPLES, MONTHS, TIMES, LENGTHS, MASSES, BYTES, VOLUMES, AREAS, SPEEDS, ENERGIES),
    *(_family({units: 1}) for units in OTHERS),
)


def usual_name(unit: str) -> str:
    """Return one name for all the spellings of a unit. A single letter could be anything."""
    for family in families_of([unit]) if len(unit) > 1 else ():
        return max((name for name, size in family.items() if size == family[unit]), key=len)
    return unit


def families_of(units: Collection[str]) -> list[dict[str, float]]:
    """Return the families that hold all these units. "m" alone is in several."""
    return [family for family in FAMILIES if set(units) <= set(family)]
