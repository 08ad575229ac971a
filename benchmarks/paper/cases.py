"""Tables 4 and 5: one wine and one glass, each with the relation that the paper argues from."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks.paper.setting import OURS, Setting
from benchmarks.tables import markdown

RELATIONS = {"wine": ("sulphates", "pH", -1), "glass": ("Si", "RI", 1)}
METHODS = [*OURS, "dice-genetic", "wachter", "face"]


def report(setting: Setting) -> Iterator[str]:
    for name, (cause, effect, sign) in RELATIONS.items():
        cell = setting.cells[name]
        graph = cell.causal_model.add([(cause, effect, sign)])
        # The paper does not say which row it shows. This is the one where its relation has most to say.
        row = cell.rows.loc[[(cell.rows[cause] - cell.train[cause].median()).abs().idxmax()]]
        comparison = setting.compare(cell, row, METHODS, graph)
        view, answers = comparison.side_by_side(), comparison.answers.droplevel("row")
        agreement = sign * (answers[cause] - row[cause].item()) * (answers[effect] - row[effect].item())
        view.loc["(the relation)"] = agreement.map(lambda x: "kept" if x > 0 else "broken" if x < 0 else "one stays")
        view.loc["(contradiction)"] = comparison.table["contradiction"].dropna().map("{:.2f}".format)
        correlation = cell.train[cause].corr(cell.train[effect])
        yield f"## Case study: {name}\n"
        yield f"The paper's sign for {cause} -> {effect} is {sign:+d}; in the data, r = {correlation:+.2f}.\n"
        yield markdown(view.fillna("").rename_axis("feature"))
