"""The search's settings, each with its reason. Lengths and costs are in standard deviations of the normal rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import inf


@dataclass(frozen=True)
class Attempt:
    """One run of the search, for the rows that have no answer yet."""

    generations: int = 4  # After the seeds and the blends, more gain under 1% of distance each.
    fee: float = 0.04  # The cost of each changed feature. Without it, answers touch every feature a little.
    scouts: int = 0  # Donors from anywhere. Under tight constraints the answer may resemble no near row.
    solves: bool = False  # Whether it solves for laws that candidates break, even where no limit calls for that.
    spares: int = 0  # Answers beyond those asked for, in case verification rejects some.
    keeps_held: bool = True  # Whether the features that the caller holds back, such as constants, stay as they are.
    brings_into_range: bool = True  # Whether cells that the model reads must come into the training range.
    shortcut: bool = True  # Without it, the user's own model scores each candidate, in single precision too.
    law_price: float = inf  # The cost of breaking a learned law.
    learned_laws: bool = True  # Whether effects follow the learned laws at all.
    believable: bool = False  # Whether candidates pay for being unlikely, which costs a density for each.
    repairs: bool = True  # Whether it starts from the rows as stage 1 left them.


FIRST = Attempt()
# People want few changes, and want them soon, more than the last few per cent of distance.
LIKELY = replace(FIRST, fee=0.25, generations=3)
BLAMED_COST = 0.25  # of its usual cost. People expect an answer to change the cell that its sentence blames.
# Distance in ranks keeps advice short already, and a higher fee makes it 7% dearer. Unusual facts are left as they are.
ADVICE = replace(LIKELY, fee=0.12, brings_into_range=False)
# So many times dearer in advice: a record of the past, and a column whose trend is unclear or runs counter to the data.
RELUCTANCE = 3.0
_SECOND = Attempt(generations=16, scouts=24, solves=True, keeps_held=False, brings_into_range=False)
ATTEMPTS = [
    FIRST,
    _SECOND,
    replace(_SECOND, law_price=10.0),  # This is dearer than nearly any answer that keeps them.
    replace(_SECOND, learned_laws=False, repairs=False),  # Only what the user stated still holds.
]

SPARES = 4  # For a row whose answers were rejected. They differ clearly, so one of them nearly always passes.

# The cost of a candidate, beside its distance.
FEE_IF_FORMULA_BROKEN = 3.0  # A change in a row that breaks a formula: one typo is likelier than many wrong cells.
COST_OF_STEERING = 0.3  # Steering an effect that its causes already move muddies the explanation.
GAP_RATE = 0.02  # The share of its distance that a filling pays, as none is much nearer to a gap than another.

# Stage 1.
STAND_INS = 12  # For an impossible value: enough near rows that one is lawful and accepted.

# Seeds.
CLOSEST_ROWS = 50  # These stand in for the accepted training rows where there are none.
NEIGHBOURS = 6  # Their mean evens out the quirks of any one.
SEEDED_NEIGHBOURS = 3  # One of these is nearly always valid, which caps the cost of all that is scored later.
PROBES_A_FEATURE = 2, 5  # The fewest and the most ways in which a feature is probed.
MOST_PROBES = 400  # Their cost grows with the square of a table's width, so wide tables get fewer ways.
PROBED_SCOUTS = 6  # Each costs a candidate a feature.
IMMUTABLE_WEIGHT = 5  # A neighbour that shares what cannot change is from the row's own segment.
SMALL_STEP = 0.15  # Short enough to feel the local slope, and long enough to cross some splits of a forest.
BLEND_GROWTH = 1.55  # Each blend has so many times the moves of the last, so wide tables need few blends.
OVERSHOOT = 1.1  # Moves gain less together than apart.
LONGEST_BLEND = 10.0  # The slope of a probe says nothing about steps many times as long.
SEED_SHARES = (0.3, 0.58, 0.79)  # Of the best seed, which mostly goes much further than it has to.
LEAST_MERIT = 0.1  # A move that gains nothing alone may still help beside others.

# Selection.
PARENTS = 7  # With three, answers lie 2% further; so few generations cannot develop many more lines.
SELECTION_PRESSURE = 2  # The higher, the more children go to the fittest parent.
USUAL_PRICE = 10.0  # Lambda until an answer has shown it: high, so that becoming valid comes first.
PRICE_SPAN = 0.3  # Lambda is measured this share of a step to either side of the boundary, to span a forest's stairs.
PRICE_JUMP = 9.0  # On those stairs one measurement may still be far off, so it counts as at most this factor.
# Far from the boundary lambda is only an estimate, so a miss pays more than lambda says, and a surplus earns less.
MISS_RATE, SURPLUS_RATE = 1.8, 0.2
RESIZING = (0.5, 1.6)  # For the same reason, no candidate is scaled by less or more.
DEAREST_SCORED = 1.03  # A candidate dearer than this times the best answer teaches too little to be scored.

# Breeding.
NARROW_WIDTH = 12  # Wider tables have more to sort out, and get two more generations for each doubling.
FIRST_STEP = 0.8  # A child of the first generation changes this share of its parent, to try quite other answers.
COOLING = 0.15  # The last generation's step, as a share of the first's.
STEP_SPREAD = (0.5, 1.5)  # Each child's own step, as a share of that, so that siblings differ.
SHRINKAGE = 0.1  # A mutant is smaller than its parent by this share of a step, so that a valid one is a gain.

# Polish.
POLISH_SHARES = (0.8, 0.9, 0.95, 0.975, 0.988, 0.995)  # Of the best answer, which by now has little to spare.
TRIMS = (0.7, 0.4, 0.85) * 2  # What each round leaves of one gene; they differ, so that no round repeats the last.
POLISHED_GENES = 8  # Few answers have more genes than these.
WORTHWHILE = 0.97  # A round that leaves more of the cost than this is the last.

# Several answers.
MOST_RUNS = 8  # Each further run costs as much as the first.
VARIANT_GROWTH = 0.03, 4.0  # The least and the most by which a variant outgrows the best answer, as a share of it.
VARIANTS = 3  # Of each kind for each answer, as many are invalid or alike.
SHORTLIST = 20  # For each answer; comparing more would take longer than finding them.
SAME_SIZE = 0.05  # A change that is shorter by less than this has not been spared.
LEAST_APART = 0.25  # Answers nearer than this to each other are much the same.
RUNGS = 16  # The values of one feature that are tried for an answer that changes it alone.
MOST_SINGLES = 20  # The features that are tried so.
SHORTFALL_RATE = 2.0  # Such an answer pays for any margin that it lacks, at this times the best answer's price of loss.
DEAREST_SINGLE = 3.0  # Beyond this times the best answer's cost, only the cheapest of them is offered.

# Memory.
CANDIDATES_AN_ANSWER = 60  # About so many are bred, or compared, for each answer.
WORKING_CELLS = 1_500_000  # In each of a generation's arrays: 12 MB.
RUNS_A_VERIFICATION = 16  # With more, the progress bar would stand still for long.
MOST_ROWS_AT_ONCE = 256  # Beyond this, numpy's overhead no longer shows.
