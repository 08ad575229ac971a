"""What is the matter with each row: a verdict, a severity and a sentence."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from iarc_plugin.diagnosis import FOLLOWED, SOUND, Diagnosis
from iarc_plugin.errors import Account
from iarc_plugin.laws import Laws
from iarc_plugin.report import words
from iarc_plugin.report.attribution import FAR_OUT, MOST_NAMED, Attribution
from iarc_plugin.report.contrasts import Band
from iarc_plugin.report.gauges import Gauge
from iarc_plugin.report.question import Question
from iarc_plugin.search.examination import Examination

FAULT, RARE, BORDERLINE = "fault", "rare", "borderline"
STANDS_OUT = 3.0  # standard deviations of blame
NOTICEABLE = 2.0
RARE_SHARE = 0.1
UNCOMMON_SHARE = 0.25  # A comparison in which a cell is commoner than this explains no alarm.


class Alarms(NamedTuple):
    """How strongly the model objects to each row."""

    just_over: np.ndarray  # whether the row only just misses the goal
    rarity: np.ndarray  # how few training rows are as far out, in standard deviations; NaN where there is no output


class Verdict(NamedTuple):
    verdict: str  # empty for a row that needs no answer, and where the model is no detector
    severity: float
    why: str


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Puts the diagnoses into words, one row at a time."""

    examination: Examination
    alarms: Alarms
    attribution: Attribution
    gauges: list[Gauge]
    laws: Laws
    question: Question

    def of(self, position: int, score: float, severity: float, met: bool) -> Verdict:
        """`score` is the model's for the row, and `met` whether that meets the goal."""
        diagnosis = self.examination.diagnoses.get(position)
        if diagnosis is None and (met or math.isnan(score)):
            return Verdict("", severity, "")
        if diagnosis is None:
            return Verdict("", severity, self.question.shortfall(score))
        counters = self.examination.run_on.get(position, [])
        parts = self._cells(position, self.named(position))
        if (breach := self._breach(position)) and not diagnosis.stands_out.any():
            parts.append(f"{breach}, but no one cell accounts for that")
        elif diagnosis.faulty and not diagnosis.stands_out.any():
            parts.append("its cells do not fit each other, but no one cell accounts for that")
        if diagnosis.faulty:
            if rivals := [self.gauges[j].name for j in diagnosis.rivals]:
                parts.append(f"or else the error is in {' or '.join(rivals[:MOST_NAMED])}")
            return Verdict(FAULT, severity, "; ".join(parts))
        stands_out = counters or breach or diagnosis.stands_out.any() or diagnosis.root_causes.max() >= STANDS_OUT
        if self.alarms.just_over[position] and not (stands_out or self._is_beyond_normal(position)):
            return Verdict(BORDERLINE, severity, "; ".join([*parts, _WEAK]))
        if diagnosis.stands_out.any():
            parts.append("the row may be right as it is")
        if self.attribution.troubles:
            parts.append("the model could not be asked again what it reacts to")
        return Verdict(RARE, severity, "; ".join(parts or ["no one cell accounts for the alarm"]))

    def named(self, position: int) -> list[int]:
        """The cells that a row's sentence names: those that the model reacts to, then any others that stand out."""
        diagnosis = self._of(position)
        blamed = self.attribution.named(position) if self.question.has_model else []
        if diagnosis.faulty and diagnosis.stands_out.any():  # Beside a fault, only cells with more blame matter.
            blamed = list(takewhile(lambda j: diagnosis.kinds[j] == SOUND, blamed)) + [
                j for j in blamed if diagnosis.stands_out[j]
            ]
        counters = self.examination.run_on.get(position, [])
        return list(dict.fromkeys([*blamed, *diagnosis.ranked(diagnosis.stands_out), *counters]))

    def caveat(self, position: int) -> str:
        """For a row that the detector passes although it has a fault: the laws that it breaks, or else the fault."""
        fault = self._breach(position) or "; ".join(self._cells(position, self.named(position)))
        return f"the model accepts this row, but {fault}"

    def main_fault(self, position: int) -> str:
        """The kind of error in a row's most suspect cell."""
        at_fault = self._of(position).ranked(self._at_fault[position])
        return self.fault_name(position, at_fault[0]) if at_fault else ""

    def stands_out(self, position: int, feature: int) -> bool:
        """Whether the diagnosis restores a cell."""
        return position in self.examination.diagnoses and bool(self._of(position).kinds[feature] > SOUND)

    def fault_name(self, position: int, feature: int) -> str:
        """The kind of error in a cell that is at fault; empty for any other cell."""
        if not self._at_fault[position, feature]:
            return ""
        return self.examination.error_models[int(self._of(position).kinds[feature])].name

    def outlying(self, position: int, feature: int) -> str:
        """What is the matter with a cell that stands out. Only of one that is at fault is an error named."""
        diagnosis, gauge = self._of(position), self.gauges[feature]
        written, true = float(gauge.rows.values[position, feature]), float(diagnosis.restored[feature])
        cell, expected = self._cell(position, feature), self._expected(position, feature)
        clocks = gauge.normal.clocks
        if feature in clocks.features and clocks.off_the_clock(gauge.rows.values[position])[feature]:
            cell += ", which is no time of day,"
        if self.fault_name(position, feature):
            partner = self._cell(position, other) if (other := int(diagnosis.partners[feature])) >= 0 else ""
            account = Account(cell, written, true, gauge.text(true), expected, partner)
            return self.examination.error_models[int(diagnosis.kinds[feature])].describe(account)
        if not gauge.measures:
            return f"{cell} is {'rare' if _has_no_peers(gauge, position) else 'unusual here'}: {expected}"
        ways = ("late", "early") if gauge.is_date else ("high", "low")
        return f"{cell} is {ways[not written > true]}: {expected}"

    def _is_beyond_normal(self, position: int) -> bool:
        """Whether a number that is to blame lies outside the range of the normal rows."""
        gauges = [self.gauges[j] for j in self.attribution.named(position) if self.gauges[j].measures]
        return any(_side(gauge.rows.values[position, gauge.feature], gauge.low, gauge.high) for gauge in gauges)

    def _unusual(self, position: int, feature: int) -> str:
        """What is unusual about a cell that the diagnosis leaves alone, to follow "is"; empty if nothing is."""
        gauge, rows = self.gauges[feature], self.question.peers
        value = float(gauge.rows.values[position, feature])
        if not gauge.measures:
            if flagged := self.attribution.flagged_segments.get((feature, value)):
                return f"flagged in {words.percent(flagged)} of its training rows"
            if (share := gauge.share(value)) >= min(RARE_SHARE, 0.5 / max(len(gauge.normal.shares[feature]), 1)):
                return ""
            none = f"hardly any {rows} row" if self.attribution.is_sampled else f"no {rows} row"
            return f"in {words.percent(share)} of {rows} rows" if share else f"in {none}"
        exceeded, among = self.attribution.exceeded[position, feature], ""
        if side := _side(value, gauge.low, gauge.high):
            among = f"99.9% of {rows} rows" if self.attribution.is_sampled else f"any {rows} row"
        elif abs(exceeded) >= FAR_OUT:
            side = "high" if exceeded > 0 else "low"
            among = f"{0.99 if abs(exceeded) >= 0.99 else FAR_OUT:.0%} of {rows} rows"
        overall, (own_side, peers) = f"{side}er than in {among}" * bool(side), self._among_peers(position, feature)
        if not (peers and overall):
            return peers if own_side else overall
        return f"{overall}, {'and' if own_side == side else 'but'} {peers}"

    def _among_peers(self, position: int, feature: int) -> tuple[str, str]:
        """Whether a number is high or low for the row's category, and how it stands there in words."""
        gauge, peers = self.gauges[feature], self.attribution.peers.get(feature)
        values = gauge.rows.values[position]
        if peers is None or values[peers.feature] not in peers.ranges:
            return "", ""
        label, ends = (
            self.gauges[peers.feature],
            gauge.rows.grid.snap(np.array(peers.ranges[values[peers.feature]]), feature),
        )
        side, usual = _side(values[feature], *ends), " to ".join(dict.fromkeys(map(gauge.text, ends.tolist())))
        return side, f"{side or 'usual'} for {label.name} {label.cell(position)}" + f" (mostly {usual})" * bool(side)

    def _contrast(self, position: int, feature: int, is_first: bool) -> str:
        """How a cell that is ordinary by itself stands among like rows. The first is compared even if it is common."""
        contrast = self.attribution.contrasts.get((position, feature))
        if contrast is None:
            return ""
        bands, side, share = contrast
        is_alone = share == 0 and not self.attribution.is_sampled
        if side and share >= 0.5:
            state = "near the median"
        elif side:
            state = f"{side}er than in " + ("all" if is_alone else f"{min(math.floor(100 * (1 - share)), 99)}%")
        else:
            state = "in " + ("none" if is_alone else words.percent(share) if share else "hardly any")
        alike = f" with {words.listing([self._band(band) for band in bands])}" * bool(bands)
        cell, comparison = self._cell(position, feature), f"is {state} of {'the ' * bool(bands)}normal rows{alike}"
        if share <= UNCOMMON_SHARE and (side or bands):
            return f"{cell} {comparison}"
        return f"the model reacts to {cell}, which {comparison}" if is_first else ""

    def _band(self, band: Band) -> str:
        gauge = self.gauges[band.feature]
        if band.low == band.high:
            return f"{gauge.name} {gauge.text(band.low)}"
        if math.isinf(band.low):
            return f"{gauge.name} of {gauge.text(band.high)} or less"
        end = "or more" if math.isinf(band.high) else f"to {gauge.text(band.high)}"
        return f"{gauge.name} of {gauge.text(band.low)} {end}"

    @cached_property
    def _at_fault(self) -> np.ndarray:
        """By position and feature. The sentences of one row ask a dozen times."""
        at_fault = np.zeros(self.gauges[0].rows.values.shape, dtype=bool)
        for position, diagnosis in self.examination.diagnoses.items():
            at_fault[position] = diagnosis.at_fault
        return at_fault

    def _of(self, position: int) -> Diagnosis:
        return self.examination.diagnoses[position]

    def _cell(self, position: int, feature: int) -> str:
        return f"{self.gauges[feature].name} ({self.gauges[feature].cell(position)})"

    def _cells(self, position: int, cells: list[int]) -> list[str]:
        """The clauses for the first few `cells`, and for the first that is at fault. Cells that are alike share one."""
        diagnosis = self._of(position)
        for j in cells:  # A swap is told once.
            if self._at_fault[position, j] and diagnosis.partners[j] in cells:
                cells.remove(diagnosis.partners[j])
        told = dict.fromkeys(cells[:MOST_NAMED] + [j for j in cells if self._at_fault[position, j]][:1])
        clauses: dict[str, list[int]] = defaultdict(list)  # the cells by what they are; a whole clause has none
        for j in told:
            if j in self.examination.run_on.get(position, ()):
                clauses[f"{self.gauges[j].name} {_RUNS_ON}"] = []
            elif diagnosis.stands_out[j]:
                clauses[self.outlying(position, j)] = []
            elif math.isnan(self.gauges[j].rows.values[position, j]):
                clauses["missing"].append(j)
            elif (position, j) in self.attribution.followed:
                clauses[self._following(position, j)] = []
            elif not (state := self._unusual(position, j)) and (contrast := self._contrast(position, j, not clauses)):
                clauses[contrast] = []
            else:
                clauses[state].append(j)
        parts = [self._clause(position, alike, state, len(clauses) == 1) for state, alike in clauses.items()]
        if rest := [self.gauges[j].name for j in cells if j not in told and diagnosis.stands_out[j]]:
            parts.append(f"{words.listing(rest)} {'stand' if len(rest) > 1 else 'stands'} out too")
        if followed := [self.gauges[j].name for j in np.flatnonzero(diagnosis.kinds == FOLLOWED) if j not in told]:
            verb = "only followed" if diagnosis.faulty else "may only have followed"
            parts.append(f"{words.listing(followed, MOST_NAMED)} {verb}")
        return parts

    def _clause(self, position: int, cells: list[int], state: str, is_alone: bool) -> str:
        """That some `cells` are in a `state`, which is empty for ordinary ones."""
        if not cells:
            return state
        gauges, are_several = [self.gauges[j] for j in cells], len(cells) > 1
        names = words.listing([g.name if state == "missing" else self._cell(position, g.feature) for g in gauges])
        if not state:
            ordinary = ", each ordinary by itself" if are_several else ", which is ordinary by itself"
            return f"the model reacts to {names}" + ordinary * is_alone
        if state.endswith(("normal row", "normal rows")) and gauges[0].measures:
            medians = words.listing([gauge.text(gauge.normal.centre[gauge.feature]) for gauge in gauges])
            state += f" (median{'s' * are_several} {medians})"
        return f"{names} {'are' if are_several else 'is'} {state}"

    def _following(self, position: int, effect: int) -> str:
        """That an effect is unusual only because its causes are."""
        gauge, (features, is_learned) = self.gauges[effect], self.attribution.followed[position, effect]
        causes = [self._cell(position, j) for j in features]
        side = _side(gauge.rows.values[position, effect], *gauge.usual)
        followed = f"only followed {words.listing(causes, MOST_NAMED)}" + ", by a learned formula" * is_learned
        return f"{self._cell(position, effect)} is {side}, but {followed}"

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

    def _breach(self, position: int) -> str:
        laws = [self._law(effect) for effect in self.examination.broken_laws.get(position, ())]
        return f"it breaks {words.listing(laws, MOST_NAMED)}" if laws else ""

    def _law(self, effect: int) -> str:
        gauge = self.gauges[effect]
        formula = self.laws.model.formulas.get(gauge.column.name)
        if isinstance(formula, str):
            return f"the law {gauge.name} = {self.question.names.in_formula(formula)}"
        return f"the law of {gauge.name}"


def _side(value: float, low: float, high: float) -> str:
    return "high" if value > high else "low" if value < low else ""


def _has_no_peers(gauge: Gauge, position: int) -> bool:
    """Whether the cell's category is as rare as any, as a title or a name is, so that no rows stand behind it."""
    if not gauge.categorical:
        return False
    share = gauge.share(float(gauge.rows.values[position, gauge.feature]))
    return share < RARE_SHARE and share <= min(gauge.normal.shares[gauge.feature].values())


_WEAK = "the alarm is weak, as the row is only just flagged"
_RUNS_ON = "is a counter or a clock that has run past the training rows, which the model takes for an anomaly"
