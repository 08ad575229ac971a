"""Slips of the decimal point, and units that are commonly mistaken for each other."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

# In nats, as the other faults' costs are.
SLIP_COST = 4.5  # for one place; a slip by n places is n times rarer
UNIT_COST = 12.0  # There are many units, so one of them fits by chance unless the fit is tight,
NAMED_UNIT_COST = 6.5  # or the column's name says what it measures.
TEMPERATURE_COST = 4.0  # on top of `UNIT_COST`, as few temperatures have a name that does not say so


class Conversion(NamedTuple):
    """The right value is `factor` times the written one, plus `offset`."""

    factor: float
    offset: float = 0.0
    written: str = ""  # the unit that was written; none for a slip
    meant: str = ""
    words: str = ""  # in the names of columns that have such a unit


def _both_ways(written: str, meant: str, words: str, factor: float, offset: float = 0.0) -> list[Conversion]:
    there, back = (factor, offset, written, meant), (1 / factor, -offset / factor, meant, written)
    return [Conversion(*there, words), Conversion(*back, words)]


_SIZES, _HEAT = "length width height depth diameter", "temp temperature celsius fahrenheit kelvin"
_UNITS = {
    *("mm", "cm", "m", "km", "inch", "inches", "ft", "feet", "miles", "kmh", "mph", "mg", "g", "kg", "lb", "lbs"),
    *("ml", "litres", "liters", "gallons", "ms", "seconds", "minutes", "hours", "days", "months", "years"),
}
CONVERSIONS = [
    *(Conversion(10.0**power) for power in (-6, -4, -3, -2, -1, 1, 2, 3, 4, 6)),
    *_both_ways("inches", "centimetres", f"{_SIZES} waist cm inch inches", 2.54),
    *_both_ways("feet", "metres", f"{_SIZES} altitude elevation ft feet m", 0.3048),
    *_both_ways("miles", "kilometres", "distance mileage odometer speed km kmh miles mph", 1.609344),
    *_both_ways("pounds", "kilograms", "weight mass kg lb lbs", 0.45359237),
    *_both_ways("gallons", "litres", "fuel litres liters gallons", 3.785411784),
    *_both_ways("hours", "minutes", "duration time hours minutes", 60.0),
    *_both_ways("years", "months", "age term tenure duration years months", 12.0),
    *_both_ways("degrees Celsius", "degrees Fahrenheit", _HEAT, 1.8, 32.0),
    *_both_ways("degrees Celsius", "kelvins", _HEAT, 1.0, 273.15),
]
FACTORS = np.array([conversion.factor for conversion in CONVERSIONS])
OFFSETS = np.array([conversion.offset for conversion in CONVERSIONS])
IS_UNIT = np.array([bool(conversion.written) for conversion in CONVERSIONS])
_SLIP_COSTS = SLIP_COST + np.log(np.maximum(np.abs(np.log10(FACTORS)), 1))


def conversion_costs(name: Hashable) -> np.ndarray:
    """The cost of each conversion in the column of this name."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", str(name))}
    words = words & _UNITS or words  # A length in mm is no likelier to be in feet than any other number is.
    is_named = [not words.isdisjoint(conversion.words.split()) for conversion in CONVERSIONS]
    unnamed = UNIT_COST + TEMPERATURE_COST * (OFFSETS != 0)
    return np.where(IS_UNIT, np.where(is_named, NAMED_UNIT_COST, unnamed), _SLIP_COSTS)


def unit_between(written: float, meant: float) -> Conversion:
    """The change of unit that best takes one value to the other."""
    return CONVERSIONS[int(np.where(IS_UNIT, np.abs(written * FACTORS + OFFSETS - meant), np.inf).argmin())]
