"""An answer in one plain sentence."""

from __future__ import annotations

from iarc_plugin.report.steps import RESPELL, Step
from iarc_plugin.report.words import MOST_LISTED, listing
from iarc_plugin.search.query import ACTION, CONSEQUENCE, REPAIR

MAIN_SHARE = 1 / 3  # A change under this share of the largest, and under one standard deviation, is a detail.
_FOLLOWS = {"raise": "rises to", "lower": "falls to"}


def sentence(steps: list[Step]) -> str:
    """Repairs, actions, and what rests on those. Only a stated law is worded as cause and effect."""
    steps = [leg for step in steps for leg in step.legs or (step,)]

    def having(kind: int, learned: bool = False, late: bool = False) -> list[Step]:
        some = [step for step in steps if (step.kind, step.learned, step.late) == (kind, learned, late)]
        return sorted(some, key=lambda step: -step.size) if len(some) > MOST_LISTED else some

    follow = [_follows(step, "then " * (i == 0)) for i, step in enumerate(having(CONSEQUENCE))]
    clauses = [
        ("{}", [_instruction(step) for step in having(REPAIR)]),
        ("{} (to fit a learned pattern)", [_instruction(step) for step in having(REPAIR, learned=True)]),
        ("{}", [_instruction(step) for step in having(ACTION)]),
        ("{}", follow),
        ("to match a learned pattern, {}", [_follows(step) for step in having(CONSEQUENCE, learned=True)]),
        ("then {}", [_instruction(step) for step in having(REPAIR, late=True)]),
        (
            "then {} (to fit a learned pattern)",
            [_instruction(step) for step in having(REPAIR, learned=True, late=True)],
        ),
    ]
    return "; ".join(frame.format(listing(parts)) for frame, parts in clauses if parts) or "change nothing"


def main_changes(steps: list[Step]) -> str:
    """The main changes made on purpose, without amounts: the same text for answers of the same sort."""
    steps = [step for step in steps if step.kind != CONSEQUENCE]
    least = min(max((step.size for step in steps), default=0) * MAIN_SHARE, 1.0)
    parts = []
    for step in sorted(step for step in steps if step.size >= least):
        if step.verb in ("change", "switch", RESPELL):
            parts.append(f"{_verb(step)} {step.name} to {step.after}")
        else:
            parts.append(f"{_verb(step)} {step.name}")
    return listing(parts, most=len(parts)) or "only consequences"


def _verb(step: Step) -> str:
    corrects = step.kind == REPAIR and step.is_fault and step.verb not in ("fill in", "clear", RESPELL)
    return "correct" if corrects else step.verb


def _instruction(step: Step) -> str:
    if step.verb == "fill in":
        return f"fill in the missing {step.name} with {step.after}"
    if step.verb == "clear":
        return f"clear {step.name} (now {step.before})"
    return f"{_verb(step)} {step.name} from {step.before} to {step.after}"


def _follows(step: Step, then: str = "") -> str:
    gap = " (now missing)" * (step.verb == "fill in")
    return f"{step.name}{gap} {then}{_FOLLOWS.get(step.verb, 'becomes')} {step.after}"
