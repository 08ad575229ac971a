"""What is the matter with each row: a verdict, a severity and a sentence."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iarc_plugin.diagnosis import FOLLOWED, SOUND, Diagnosis
from iarc_plugin.errors import Account
from iarc_plugin.laws import Laws
from iarc_plugin.report import words
from iarc_plugin.report.gauges import Gauge
from iarc_plugin.report.question import Question
from iarc_plugin.search.examination import Examination
from iarc_plugin.search.query import ACTION, REPAIR

FAULT, RARE, BORDERLINE = "fault", "rare", "borderline"
STANDS_OUT = 3.0  # standard deviations of blame
WORTH_NAMING, NOTICEABLE = 2.5, 2.0  # the same, for a cell in a sentence; and for the first, if none has more
ON_ONE_SIDE = 2.0  # standard deviations from the middle of a column
RARE_SHARE = 0.05
JUST_OVER = 0.3  # of the way from the threshold to the median normal score, taken outwards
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
        if diagnosis.stands_out.any():
            doubt = [] if diagnosis.faulty else ["the row may be right as it is"]
            why = "; ".join([self._outlying_cells(position), *doubt, *counters])
            return Verdict(FAULT if diagnosis.faulty else RARE, severity, why)
        breach = self._breach(position)
        if diagnosis.faulty:
            return Verdict(
                FAULT, severity, f"{breach or 'its cells do not fit each other'}, but no one cell accounts for that"
            )
        is_weak = diagnosis.root_causes.max() < STANDS_OUT and self.alarms.excess[position] < JUST_OVER
        is_weak &= not (counters or breach)
        ranked = np.argsort(-diagnosis.root_causes, kind="stable")[: 1 if is_weak else MOST_NAMED].tolist()
        least = min(WORTH_NAMING, max(diagnosis.root_causes.max(), NOTICEABLE))
        named = [j for j in ranked if diagnosis.root_causes[j] >= least]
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
        return f"the model accepts this row, but {self._breach(position) or self._outlying_cells(position)}"

    def stands_out(self, position: int, feature: int) -> bool:
        """Whether the diagnosis restores a cell."""
        return position in self.examination.diagnoses and bool(self._of(position).kinds[feature] > SOUND)

    def fault_name(self, position: int, feature: int) -> str:
        """The kind of error in a cell that is at fault; empty for any other cell."""
        if not (self.stands_out(position, feature) and self._of(position).at_fault[feature]):
            return ""
        return self.examination.error_models[int(self._of(position).kinds[feature])].name

    def outlying(self, position: int, feature: int) -> str:
        """What is the matter with a cell that stands out. Only of one that is at fault is an error named."""
        diagnosis, gauge = self._of(position), self.gauges[feature]
        written, true = float(gauge.rows.values[position, feature]), float(diagnosis.restored[feature])
        cell, expected = self._cell(position, feature), self._expected(position, feature)
        if self.fault_name(position, feature):
            partner = self._cell(position, other) if (other := int(diagnosis.partners[feature])) >= 0 else ""
            account = Account(cell, written, true, gauge.text(true), expected, partner)
            return self.examination.error_models[int(diagnosis.kinds[feature])].describe(account)
        if not gauge.measures:
            return f"{cell} is {'rare' if _has_no_peers(gauge, position) else 'unusual here'}; {expected}"
        ways = ("late", "early") if gauge.is_date else ("high", "low")
        return f"{cell} is {ways[not written > true]}: {expected}"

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
        return f"{cell} is unusual beside {self._predictors(position, feature) or 'the rest of the row'}"

    def _of(self, position: int) -> Diagnosis:
        return self.examination.diagnoses[position]

    def _cell(self, position: int, feature: int) -> str:
        return f"{self.gauges[feature].name} ({self.gauges[feature].cell(position)})"

    def _outlying_cells(self, position: int) -> str:
        diagnosis = self._of(position)
        cells = diagnosis.ranked(diagnosis.stands_out)
        for j in cells:  # A swap is told once.
            if diagnosis.at_fault[j] and diagnosis.partners[j] in cells:
                cells.remove(diagnosis.partners[j])
        parts = [self.outlying(position, j) for j in cells[:MOST_NAMED]]
        if rest := [self.gauges[j].name for j in cells[MOST_NAMED:]]:
            parts.append(f"{words.listing(rest)} {'stand' if len(rest) > 1 else 'stands'} out too")
        if followed := [self.gauges[j].name for j in np.flatnonzero(diagnosis.kinds == FOLLOWED)]:
            parts.append(f"{words.listing(followed, MOST_NAMED)} only followed")
        return "; ".join(parts)

    def _predictors(self, position: int, feature: int) -> str:
        """The sound cells that tell most about one cell."""
        sound = (self._of(position).kinds == SOUND) & ~np.isnan(self.gauges[feature].rows.values[position])
        others = [self.gauges[j] for j in self.examination.predictors.get(feature, ()) if sound[j]]
        others = [gauge for gauge in others if not _has_no_peers(gauge, position)][:MOST_NAMED]
        return words.listing([f"{gauge.name} {gauge.cell(position)}" for gauge in others])

    def _expected(self, position: int, feature: int) -> str:
        """What a cell should hold. It is an estimate from the whole row, and no claim about any other rows."""
        diagnosis, gauge = self._of(position), self.gauges[feature]
        low, high, value = diagnosis.low[feature], diagnosis.high[feature], gauge.text(diagnosis.restored[feature])
        if not gauge.measures and diagnosis.is_estimate[feature]:
            return "the rest of the row does not tell what it should be"
        if low < high and gauge.text(low) != gauge.text(high):
            is_inside = low <= gauge.rows.values[position, feature] <= high
            value = f"about {value}" if is_inside else f"{gauge.text(low)} to {gauge.text(high)}"
        named = self._predictors(position, feature)
        return f"the rest of the row{f', with {named},' * bool(named)} suggests {value}"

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
