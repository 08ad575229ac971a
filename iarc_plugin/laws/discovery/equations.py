"""Candidate identities: short weighted sums of terms. A product is a sum of logarithms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Literal

import numpy as np

from iarc_plugin.laws.discovery.selection import forward_selection, standardised, tamed
from iarc_plugin.laws.discovery.writing import is_round, product_text, round_number, round_weights, sum_text

MOST_TERMS, MOST_MIXED_TERMS = 60, 10
MOST_READINGS = 8  # of one relation, each with another column as its effect
PAIR_CANDIDATES = 50
NEARLY_ALL = 0.995  # If fewer rows keep a relation, its terms are chosen again on those rows.
USUAL_SHARE, UNUSUAL = 0.9, 2.5  # A row breaks a relation if it is off by so many times the error at that quantile.
LARGEST_EXPONENT = 30  # A column beyond it is no exponent.
MOST_FOR_TRIPLES = 20  # columns, among which products of three are tried
RARE_TERM, RARE_TERM_ROWS = 0.1, 40  # A term that fills a smaller share, and fewer rows, is left to `OptionalTerms`.
LOOSEST = 0.15  # The largest error, as a share of the spread, that is worth a closer look.

Kind = Literal["sum", "product", "mixed"]


@dataclass(frozen=True)
class Equation:
    effect: int
    causes: frozenset[int]
    text: str
    length: float  # how much there is to read: columns, operations and odd numbers
    is_round: bool


class Terms:
    """What equations are built from: first the plain columns, then, if mixed, their products, ratios and functions."""

    def __init__(self, rows: np.ndarray, written: dict[int, str], kind: Kind) -> None:
        self.kind, self.features = kind, list(written)
        terms = [(text, {j}, rows[:, j]) for j, text in written.items()]
        terms += _compounds(rows, written) if kind == "mixed" else []
        self.texts, self.members, columns = zip(*terms, strict=True)
        self.raw = np.array(columns).T
        self.values = np.log(np.abs(self.raw)) if kind == "product" else self.raw
        self.columns, self.filled = standardised(tamed(self.values)), (~np.isnan(self.raw)).sum(axis=0)
        self.distinct = (np.diff(np.sort(rows, axis=0), axis=0) > 0).sum(axis=0) + 1
        self.gram = None if kind == "mixed" else self.columns.T @ self.columns
        self.uses = np.zeros((len(terms), rows.shape[1]), dtype=bool)
        for term, members in enumerate(self.members):
            self.uses[term, list(members)] = True

    def relation(self, effect: int, barred: list[int]) -> list[int]:
        """A few terms, the effect among them, of which each is nearly a weighted sum of the others; or none."""
        target, rows = self.features.index(effect), len(self.values)
        allowed = self.uses[:, [effect, *barred]].sum(axis=1) == 0
        allowed &= self.filled > min(RARE_TERM * self.filled[target], RARE_TERM_ROWS)
        most = min(MOST_MIXED_TERMS if self.gram is None else MOST_TERMS, rows // 5)
        luck = (2 + 2 * np.log(len(allowed))) / rows  # what the best of so many unrelated terms would explain

        def select(columns: np.ndarray, gram: np.ndarray | None, among: np.ndarray, start: list[int]) -> list[int]:
            return forward_selection(columns, gram, [target], among, most, luck, start)

        if self.gram is None:  # Start from plain columns too, or a product that resembles one may take its place.
            plain = allowed & (np.arange(len(allowed)) < len(self.features))
            starts = [[], select(self.columns, None, plain, [])[: most // 2]]
        else:
            starts = [self._best_pair(self.gram, target, allowed)]
        found = []
        for start in starts:
            terms = select(self.columns, self.gram, allowed, start)
            sound = self._sound_rows(target, terms)
            if 0 < len(sound) < NEARLY_ALL * rows:  # Gaps and broken rows hide the smaller terms.
                terms = select(standardised(self.values[sound]), None, allowed, start)
                members = {self.features.index(j) for term in terms for j in self.members[term]}
                terms = sorted({*terms, *members})  # A product may have stood in for one of its own columns.
                sound = self._sound_rows(target, terms)
            found += [self._needed(target, terms, sound)] if len(sound) else []
        return min(([target, *terms] for terms in found if terms), key=len, default=[])

    def equations(self, relation: list[int]) -> Iterator[Equation]:
        """The relation solved for each plain column in it; in a long sum only for the widest, such as the total."""
        plain = [term for term in relation if term < len(self.features)]
        for target in sorted(plain, key=lambda term: -self._width(term))[:MOST_READINGS]:
            others = sorted(term for term in relation if term != target)
            causes = frozenset().union(*(self.members[term] for term in others))
            if self.features[target] not in causes and len(sound := self._sound_rows(target, others)):
                equation = self._solve(target, others, causes, self.values[:, [target, *others]][sound])
                if equation.is_round or not self._is_list_of_rates(others):
                    yield equation

    def _is_list_of_rates(self, terms: list[int]) -> bool:
        """Whether the terms have a number to fit for nearly each of a column's values, and so suit any rates at all."""
        numbers = self.uses[terms].sum(axis=0) * (2 if self.kind == "product" else 1)  # an exponent and the factor
        return bool(((numbers > 1) & (self.distinct <= 2 * numbers)).any())

    def _width(self, term: int) -> float:
        column = self.values[:, term]
        return float(column[np.isfinite(column)].std())

    def _best_pair(self, gram: np.ndarray, target: int, allowed: np.ndarray) -> list[int]:
        """Trying all pairs finds the shortest of several equivalent identities, which greedy steps may miss."""
        near = np.flatnonzero(allowed)
        near = near[np.argsort(-np.abs(gram[target, near]), kind="stable")[:PAIR_CANDIDATES]]
        r, overlap = gram[target, near], gram[np.ix_(near, near)]
        weights = (r[:, None] - overlap * r) / np.maximum(1 - overlap**2, 1e-9)
        left = np.maximum(1 - weights * r[:, None] - weights.T * r, 1e-12) + np.eye(len(near))
        if left.min(initial=1) > LOOSEST**2:
            return []

        def oddness(pair: np.ndarray) -> float:
            slopes = [weights[a, b] * self._width(target) / self._width(int(near[a])) for a, b in (pair, pair[::-1])]
            return np.nan_to_num(np.abs(np.log(np.abs(slopes))).sum(), nan=np.inf)

        return near[min(np.argwhere(left <= 1.1 * left.min())[:10], key=oddness)].tolist()

    def _needed(self, target: int, terms: list[int], rows: np.ndarray) -> list[int]:
        """The terms without which the squared error would double, if the fit is close at all."""
        unit = standardised(self.values[:, [target, *terms]][rows])
        gram = unit.T @ unit + 1e-14 * np.eye(unit.shape[1])
        kept = list(range(1, len(gram)))
        while kept and unit[:, 0].any():
            inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
            weights = inverse @ gram[kept, 0]
            left = max(((unit[:, 0] - unit[:, kept] @ weights) ** 2).sum(), 1e-12)
            if left > LOOSEST**2:
                break
            losses = weights**2 / np.abs(inverse.diagonal())
            if losses.min() > left:
                return [terms[k - 1] for k in kept]
            del kept[losses.argmin()]
        return []

    def _sound_rows(self, target: int, terms: list[int]) -> np.ndarray:
        """The rows without gaps, less the few that break the relation; none if the relation is loose."""
        table = self.values[:, [target, *terms]]
        rows = np.flatnonzero(np.isfinite(table).all(axis=1))
        table = table[rows]
        if not terms or len(table) < 10 + 3 * len(terms):
            return rows[:0]
        sound = (tamed(table) == table).all(axis=1)
        for _ in range(3):
            if sound.sum() < 5 + 2 * len(terms):
                return rows[:0]
            centred = table - table[sound].mean(axis=0)
            unit = centred / np.maximum(np.sqrt((centred[sound] ** 2).mean(axis=0)), 1e-150)
            gram = unit[sound].T @ unit[sound] / len(unit)
            weights = np.linalg.solve(gram[1:, 1:] + 1e-13 * np.eye(len(terms)), gram[0, 1:])
            errors = np.abs(unit[:, 0] - unit[:, 1:] @ weights)
            usual = np.sort(errors)[int(USUAL_SHARE * len(errors))]
            if not usual < 3 * LOOSEST:
                return rows[:0]
            sound = errors <= UNUSUAL * usual + 1e-9
        return rows[sound]

    def _solve(self, target: int, terms: list[int], causes: frozenset[int], table: np.ndarray) -> Equation:
        weights = round_weights(table[:, 1:], table[:, 0])
        offsets = table[:, 0] - table[:, 1:] @ np.array(weights)
        texts = [self.texts[term] for term in terms]
        if self.kind == "product":
            ratios = self.raw[:, target] / np.prod(self.raw[:, terms] ** np.array(weights), axis=1)
            sizes = np.exp(table[:, 0] - table[:, 0].max())  # Rounding blurs small values most.
            sign = -1 if (ratios < 0).sum() > (ratios > 0).sum() else 1
            factor = sign * np.exp(np.average(offsets, weights=sizes**2))
            factor = round_number(factor, abs(factor) * (0.5 * offsets.std() + 1e-12))
            text, has_constant = product_text(factor, weights, texts), abs(factor) != 1
        else:
            constant = round_number(offsets.mean(), offsets.std() + 1e-13 * np.abs(table).max())
            text, has_constant = sum_text(constant, weights, texts), constant != 0
        length = sum(len(self.members[term]) + 0.5 * (term >= len(self.features)) for term in terms)
        length += 0.5 * (sum(int(abs(weight) != 1) + (weight % 1 > 0) / 2 for weight in weights) + has_constant)
        is_curve_fit = self.uses[terms].sum(axis=0).max() > 2  # Enough functions of one column fit anything.
        return Equation(self.features[target], causes, text, length, all(map(is_round, weights)) and not is_curve_fit)


def _compounds(rows: np.ndarray, written: dict[int, str]) -> Iterator[tuple[str, set[int], np.ndarray]]:
    for j, text in written.items():
        column = rows[:, j]
        yield f"{text} ** 2", {j}, column**2
        if not (column <= 0).any():
            yield f"log({text})", {j}, np.log(column)
            yield f"sqrt({text})", {j}, np.sqrt(column)
        if not (np.abs(column) > LARGEST_EXPONENT).any():
            yield f"exp({text})", {j}, np.exp(column)
    for a, b in combinations(written, 2):
        yield f"{written[a]} * {written[b]}", {a, b}, rows[:, a] * rows[:, b]
    for a, b in permutations(written, 2):
        if not (rows[:, b] == 0).any():
            yield f"{written[a]} / {written[b]}", {a, b}, rows[:, a] / rows[:, b]
    for a, b, c in combinations(written, 3) if len(written) <= MOST_FOR_TRIPLES else ():
        yield f"{written[a]} * {written[b]} * {written[c]}", {a, b, c}, rows[:, a] * rows[:, b] * rows[:, c]
