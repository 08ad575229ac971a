"""A number is in another unit than its column."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from iarc_plugin.errors.base import Account, Cells, ErrorModel, Proposals
from iarc_plugin.normal.resolution import SINGLE_PRECISION
from iarc_plugin.tables import Table

# There are many units, so one of them fits by chance, unless the column's name says what it measures.
NAMED, UNNAMED, UNNAMED_TEMPERATURE = 0.25, 1e-3, 2e-5


class Conversion(NamedTuple):
    """The right value is `factor` times the written one, plus `offset`."""

    factor: float
    offset: float
    written: str  # the unit that was written
    meant: str
    words: str  # in the names of columns that have such a unit


def _both_ways(written: str, meant: str, words: str, factor: float, offset: float = 0.0) -> list[Conversion]:
    there, back = (factor, offset, written, meant), (1 / factor, -offset / factor, meant, written)
    return [Conversion(*there, words), Conversion(*back, words)]


_SIZES, _HEAT = "length width height depth diameter", "temp temperature celsius fahrenheit kelvin"
_UNITS = {
    *("mm", "cm", "m", "km", "inch", "inches", "ft", "feet", "miles", "kmh", "mph", "mg", "g", "kg", "lb", "lbs"),
    *("ml", "litres", "liters", "gallons", "ms", "seconds", "minutes", "hours", "days", "months", "years"),
}
CONVERSIONS = [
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


class Unit(ErrorModel):
    name, share = "unit", 0.1

    def screen(self, rows: np.ndarray, table: Table) -> bool:
        self._chances = np.array([_chances(column.name) for column in table.features])
        return False

    def propose(self, cells: Cells) -> Proposals:
        columns, feature = cells.columns, cells.feature
        has_unit = columns.is_amount[feature] & ~np.isin(feature, columns.clocks.features)
        true = np.where(has_unit, cells.written * FACTORS + OFFSETS, np.nan)
        step = np.maximum(columns.step[feature], SINGLE_PRECISION * np.abs(cells.written))
        return Proposals(true, self._chances[feature[:, 0]], FACTORS * step / 2)

    @staticmethod
    def describe(account: Account) -> str:
        unit = CONVERSIONS[np.abs(account.written * FACTORS + OFFSETS - account.true).argmin()]
        return f"{account.cell} would suit the row if it were in {unit.written} by mistake for {unit.meant}"


def _chances(name: Hashable) -> np.ndarray:
    """The chance of each conversion in the column of this name."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", str(name))}
    words = words & _UNITS or words  # A length in mm is no likelier to be in feet than any other number is.
    is_named = [not words.isdisjoint(conversion.words.split()) for conversion in CONVERSIONS]
    return np.where(is_named, NAMED, np.where(OFFSETS == 0, UNNAMED, UNNAMED_TEMPERATURE))
