"""What is the matter with each row: a verdict, a severity and a sentence."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.normality import Diagnosis, Fault
from iarc_plugin.normality.conversions import unit_between
from iarc_plugin.report import words
from iarc_plugin.report.gauges import Gauge
from iarc_plugin.report.question import Question
from iarc_plugin.search.examination import Examination, faults_of
from iarc_plugin.search.query import ACTION, REPAIR

FAULT, RARE, BORDERLINE = "fault", "rare", "borderline"
STANDS_OUT = 3.0  # standard deviations of blame
WORTH_NAMING, NOTICEABLE = 2.5, 2.0  # the same, for a cell in a sentence; and for the first, if none has more
ON_ONE_SIDE = 2.0  # standard deviations from the middle of a column
RARE_SHARE = 0.05
JUST_OVER = 0.3  # of the way from the threshold to the median normal score, taken outwards
CONVINCING = 2.0  # nats; a fault with less evidence is believed only because the row is flagged
MOST_NAMED = 3  # cells in a sentence


class Alarms(NamedTuple):
    """How strongly the model objects to each row. Both are NaN where it has no output."""

    excess: np.ndarray  # how far the row is from the goal, over how far inside it the median accepted row is
    rarity: np.ndarray  # how few training rows are as far out, as the standard deviations that are as rare


class Verdict(NamedTuple):
    verdict: str  # empty for a row that needs no answer, and where the model is no detector
    severity: float
    why: str


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Puts the diagnoses into words, one row at a time."""

    examination: Examination
    alarms: Alarms
    gauges: list[Gauge]
    laws: Laws
    question: Question

    def of(self, position: int, score: float, severity: float, met: bool, kinds: np.ndarray) -> Verdict:
        """`score` is the model's for the row, `met` whether that meets the goal, and `kinds` its best answer's."""
        diagnosis = self.examination.diagnoses.get(position)
        if diagnosis is None and (met or math.isnan(score)):
            return Verdict("", severity, "")
        if diagnosis is None:
            return Verdict("", severity, self.question.shortfall(score))
        counters = [f"{self.gauges[j].name} {_RUNS_ON}" for j in self.examination.run_on.get(position, ())]
        if diagnosis.faulty:
            doubt = ["but the row may be right as it is"] if diagnosis.evidence < CONVINCING else []
            return Verdict(FAULT, severity, "; ".join([self._faults(position, diagnosis), *doubt, *counters]))
        breach = self._breach(position)
        is_weak = diagnosis.blame.max() < STANDS_OUT and self.alarms.excess[position] < JUST_OVER
        is_weak &= not (counters or breach)
        ranked = np.argsort(-diagnosis.blame, kind="stable")[: 1 if is_weak else MOST_NAMED].tolist()
        least = min(WORTH_NAMING, max(diagnosis.blame.max(), NOTICEABLE))
        named = [j for j in ranked if diagnosis.blame[j] >= least]
        unusual, remedy = [self.unusual(position, j) for j in named], self._remedy(named, kinds)
        if is_weak:
            return Verdict(
                BORDERLINE,
                severity,
                "; ".join(["the alarm is weak, as the row is only just flagged", *unusual, *remedy]),
            )
        if counters or unusual or breach:
            ending = f"{breach}, but no one cell accounts for that" if breach else "no cell looks wrong"
            return Verdict(RARE, severity, "; ".join([*counters, *unusual, ending, *remedy]))
        return Verdict(RARE, severity, "each value is ordinary, but the model finds their combination rare")

    def caveat(self, position: int) -> str:
        """For a row that the detector passes although it has a fault: the laws that it breaks, or else the fault."""
        return f"the model accepts this row, but {self._breach(position) or self._faults(position, self._of(position))}"

    def fault(self, position: int, feature: int) -> str:
        """What is wrong with one cell that is at fault."""
        diagnosis, gauge = self._of(position), self.gauges[feature]
        written, meant = float(gauge.rows.values[position, feature]), float(diagnosis.restored[feature])
        is_converted = diagnosis.faults[feature] in (Fault.SLIP, Fault.UNIT)
        is_estimate = not is_converted and diagnosis.low[feature] != diagnosis.high[feature]
        cell, peers = f"{gauge.name} ({gauge.cell(position)})", self._peers(position, feature, is_estimate)
        match diagnosis.faults[feature]:
            case Fault.SWAP:
                other = self.gauges[self._swapped_with(position, feature)]
                return f"{cell} and {other.name} ({other.cell(position)}) look swapped"
            case Fault.SLIP:
                places = round(math.log10(abs(written / meant)))
                size = f"{10**places:,} times" if places > 0 else f"1/{10**-places:,} of"
                return f"{cell} is {size} what {peers} would have, as if its decimal point had slipped"
            case Fault.UNIT:
                unit = unit_between(written, meant)
                return f"{cell} would suit {peers} if it were in {unit.written} by mistake for {unit.meant}"
            case Fault.SENTINEL:
                return f"{cell} is a placeholder for an unknown value; {peers} have {self._usual(position, feature)}"
            case Fault.MISSPELT:
                return f"{cell} looks like a misspelling of {gauge.text(meant)}"
        if math.isnan(written):
            return f"{gauge.name} is blank, but {peers} have {self._usual(position, feature)}"
        if gauge.categorical and written < 0:
            return f"{cell} is in no training row; {peers} most often have {gauge.text(meant)}"
        if gauge.normal.clocks.off_the_clock(gauge.rows.values[position])[feature]:
            return f"{cell} is no time of day; {peers} have {self._usual(position, feature)}"
        way = "unlikely" if not gauge.measures else "too high" if written > meant else "too low"
        return f"{cell} is {way} for {peers}, which have {self._usual(position, feature)}"

    def unusual(self, position: int, feature: int) -> str:
        """What is unusual about a cell that is not at fault."""
        gauge, peers = self.gauges[feature], self.question.peers
        value, cell = float(gauge.rows.values[position, feature]), f"{gauge.name} ({gauge.cell(position)})"
        if math.isnan(value):
            return f"{gauge.name} is missing"
        if gauge.measures:
            ranges = [(gauge.low, gauge.high), gauge.normal.common[:, feature], gauge.normal.usual[:, feature]]
            names = [f"any {peers} row", f"99% of {peers} rows", f"95% of {peers} rows"]
            for rows, (low, high) in zip(names, np.array(ranges), strict=True):
                if value > high or value < low:
                    return f"{cell} is {'higher' if value > high else 'lower'} than in {rows}"
            if abs(offset := value - gauge.normal.centre[feature]) > ON_ONE_SIDE * gauge.scale:
                return f"{cell} is on the {'high' if offset > 0 else 'low'} side"
        elif (frequency := gauge.share(value)) < min(RARE_SHARE, 0.5 / len(gauge.normal.shares[feature])):
            return f"{cell} is in {'under 1%' if frequency < 0.01 else f'only {frequency:.0%}'} of {peers} rows"
        return f"{cell} is unusual among {self._peers(position, feature)}"

    def _of(self, position: int) -> Diagnosis:
        return self.examination.diagnoses[position]

    def _faults(self, position: int, diagnosis: Diagnosis) -> str:
        cells = faults_of(diagnosis)
        for j in cells:  # A swap is told once.
            if diagnosis.faults[j] == Fault.SWAP and (other := self._swapped_with(position, j)) in cells:
                cells.remove(other)
        parts = [self.fault(position, j) for j in cells[:MOST_NAMED]]
        if rest := [self.gauges[j].name for j in cells[MOST_NAMED:]]:
            parts.append(f"{words.listing(rest)} {'look' if len(rest) > 1 else 'looks'} wrong too")
        if followed := [self.gauges[j].name for j in np.flatnonzero(diagnosis.faults == Fault.FOLLOWED)]:
            parts.append(f"{words.listing(followed, MOST_NAMED)} only followed")
        return "; ".join(parts)

    def _swapped_with(self, position: int, feature: int) -> int:
        diagnosis, written = self._of(position), self.gauges[feature].rows.values[position]
        gaps = np.where(diagnosis.faults == Fault.SWAP, np.abs(written - diagnosis.restored[feature]), np.inf)
        gaps[feature] = np.inf
        return int(gaps.argmin())

    def _peers(self, position: int, feature: int, is_estimate: bool = False) -> str:
        """The rows that a cell is held against: those that share the sound cells which tell most about it.

        An estimate rests on the whole row, and not only on the few cells that are named.
        """
        sound = (self._of(position).faults == Fault.NONE) & ~np.isnan(self.gauges[feature].rows.values[position])
        others = [self.gauges[j] for j in self.examination.partners.get(feature, ()) if sound[j]]
        others = [gauge for gauge in others if not _has_no_peers(gauge, position)][:MOST_NAMED]
        shared = words.listing([f"{gauge.name} {gauge.cell(position)}" for gauge in others])
        if not shared:
            return "similar rows"
        return f"similar rows with {shared}" if is_estimate else f"rows with {shared}"

    def _usual(self, position: int, feature: int) -> str:
        diagnosis, text = self._of(position), self.gauges[feature].text
        if math.isnan(diagnosis.low[feature]):
            return f"mostly {text(diagnosis.restored[feature])}"
        if diagnosis.low[feature] <= self.gauges[feature].rows.values[position, feature] <= diagnosis.high[feature]:
            return f"about {text(diagnosis.restored[feature])}"
        low, high = text(diagnosis.low[feature]), text(diagnosis.high[feature])
        return low if low == high else f"{low} to {high}"

    def _remedy(self, named: list[int], kinds: np.ndarray) -> list[str]:
        """A detector need not mind what is most unusual, and then the answer would seem to have missed the point."""
        changed = [self.gauges[j].name for j in np.flatnonzero((kinds == ACTION) | (kinds == REPAIR))]
        is_elsewhere = bool(named and changed) and not kinds[named].any()
        return [f"the alarm is most easily cleared through {words.listing(changed, MOST_NAMED)}"] * is_elsewhere

    def _breach(self, position: int) -> str:
        laws = [self._law(effect) for effect in self.examination.broken_laws.get(position, ())]
        return f"it breaks {words.listing(laws, MOST_NAMED)}" if laws else ""

    def _law(self, effect: int) -> str:
        gauge = self.gauges[effect]
        formula = self.laws.model.formulas.get(gauge.column.name)
        return f"the law {gauge.name} = {formula}" if isinstance(formula, str) else f"the law of {gauge.name}"


def _has_no_peers(gauge: Gauge, position: int) -> bool:
    """Whether the cell's category is as rare as any, as a title or a name is, so that no rows stand behind it."""
    if not gauge.categorical:
        return False
    share = gauge.share(float(gauge.rows.values[position, gauge.feature]))
    return share < RARE_SHARE and share <= min(gauge.normal.shares[gauge.feature].values())


_RUNS_ON = "is a counter or a clock that has run past the training rows, which the model takes for an anomaly"
