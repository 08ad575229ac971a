"""Table 3: mean contradiction on four tables, and the claims that the paper draws from it."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from benchmarks.paper.setting import OURS, Setting
from benchmarks.tables import markdown

FAST = [*OURS, "dice-random", "dice-genetic", "dice-kdtree", "face", "face, own defaults"]
FIGURES = ["rows", "valid", "usable", "contradiction", "failures as 0", "distance", "changed", "ms"]


def report(setting: Setting) -> Iterator[str]:
    claims = []
    for name, cell in setting.cells.items():
        few, many = cell.rows.head(setting.wachter_rows), cell.rows.head(setting.rows)
        with_wachter = setting.compare(cell, few, [*FAST, "wachter"], cell.causal_model)
        without = setting.compare(cell, many, FAST, cell.causal_model)
        table = pd.concat([without.table.assign(rows=len(many)), with_wachter.table.assign(rows=len(few)).tail(1)])
        # The paper takes a row that a method left unchanged for an answer, with no contradiction.
        table["failures as 0"] = table["contradiction"].fillna(0) * table["valid"]
        yield f"## Mean contradiction: {name}\n"
        yield markdown(table[FIGURES])
        for rival, comparison in (("dice-genetic", without), ("dice-random", without), ("wachter", with_wachter)):
            claims.append({"table": name, "rival": rival} | _against(comparison.scores, rival))
    yield "## Contradiction against each rival, on the rows that both answered\n"
    yield markdown(pd.DataFrame(claims).set_index("table"))


def _against(scores: pd.DataFrame, rival: str) -> dict[str, str]:
    contradiction = scores["contradiction"].where(scores["valid"])
    verdicts = {}
    for method in OURS:
        pairs = pd.concat([contradiction.loc[method], contradiction.loc[rival]], axis=1).dropna()
        own, other = pairs.mean().round(2)
        verdict = "less" if own < other else "more" if own > other else "level"
        verdicts[method] = f"{verdict}: {own:.2f} to {other:.2f}, {len(pairs)} rows" if len(pairs) else "no such row"
    return verdicts
