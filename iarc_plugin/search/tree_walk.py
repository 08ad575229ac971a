"""A local search over the bins of a tree model, in compiled code: the least cost at which the leaves' sum is accepted.

One pass over the trees gives the sum after every possible move of one feature. `settle` uses such passes to reach an
accepted row and to shorten it; `walk` undoes a part of the result and settles it again, many times over.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from iarc_plugin.models.compiling import compiled, inner
from iarc_plugin.models.trees.ensemble import GAP, LEFT, RIGHT

STRIDE = 0.1  # Each move is charged this share of the best cost as well, so that the walk does not creep.
BOLD_STRIDE = 1e3  # Beside this, what a move costs hardly counts.
OVERSHOOT = 1.2  # A try that costs more than this times the best answer will not retreat below it.
SHRINKAGE = 0.2  # Likewise, each retreat is charged this share of the room that the sum has to spare.
LEEWAY = 1.05  # The walk goes on from a result that costs up to this many times the best.
MOST_MOVES = 3  # times the number of features; it bounds one settling
MOST_UNDONE = 0.7  # A shake undoes one change, and up to this share of the others.
JUMP_ODDS = 0.5  # So often it also sends a feature anywhere, which finds the gains that need two moves at once.
NOTHING = 1e-12  # A smaller gain is an error of rounding.
SEVERITY, SHARE, JUMPS, FEATURE, PLACE = DRAWS = range(5)  # A shake's draws, after one for each feature.


class Trees(NamedTuple):
    """The arrays of an `Ensemble` and its `Bins`."""

    roots: np.ndarray
    feature: np.ndarray
    last_left: np.ndarray
    children: np.ndarray
    leaves: np.ndarray


class Task(NamedTuple):
    """One row's problem."""

    cost: np.ndarray  # by bin; infinite where the row cannot go
    home: np.ndarray  # by feature, the bin that costs nothing
    first: np.ndarray  # by feature, the first and the last bin that are worth looking at
    last: np.ndarray
    weights: np.ndarray  # by output; the weighted sum of the leaves is accepted from `floor` to `ceiling`
    floor: float
    ceiling: float
    max_changes: int


class Memory(NamedTuple):
    """Working arrays. Compiled code that allocates nothing compiles several times faster."""

    change: np.ndarray  # by bin
    stack: np.ndarray  # (entry, 4)
    ranges: np.ndarray  # (2, feature)
    places: np.ndarray  # (2, feature)


@inner
def profile(trees: Trees, task: Task, at: np.ndarray, memory: Memory) -> float:
    """Return the sum in the bins `at`, and set `change` to what a move of one feature to each bin would add."""
    roots, feature, last_left, children, leaves = trees
    change, stack, first, last = memory.change, memory.stack, memory.ranges[0], memory.ranges[1]
    for j in range(len(at)):
        first[j], last[j] = task.first[j], task.last[j]
        for b in range(first[j], last[j] + 1):
            change[b] = 0.0
    total = 0.0
    for node in roots:
        # Follow the row's own path, and note each turning that a move of one feature would take instead.
        count = 0
        while children[node, LEFT] != node:
            j, edge = feature[node], last_left[node]
            way = GAP if at[j] < 0 else RIGHT if at[j] > edge else LEFT
            if first[j] <= edge < last[j]:
                stack[count, 0], stack[count, 1] = children[node, RIGHT - way], j
                if way == LEFT:
                    stack[count, 2], stack[count, 3], last[j] = edge + 1, last[j], edge
                else:
                    stack[count, 2], stack[count, 3], first[j] = first[j], edge, edge + 1
                count += 1
            node = children[node, way]
        own = 0.0
        for k in range(len(task.weights)):
            own += task.weights[k] * leaves[node, k]
        total += own
        # Follow each turning to its leaves. Each adds to a run of bins, which is noted at the run's two ends.
        while count:
            count -= 1
            node, moved, start, end = np.uint32(stack[count, 0]), stack[count, 1], stack[count, 2], stack[count, 3]
            first[moved], last[moved] = task.first[moved], task.last[moved]
            while children[node, LEFT] != node:
                j, edge = feature[node], last_left[node]
                if j == moved and start <= edge < end:
                    stack[count, 0], stack[count, 1] = children[node, RIGHT], moved
                    stack[count, 2], stack[count, 3], end = edge + 1, end, edge
                    count += 1
                place = start if j == moved else at[j]
                node = children[node, np.uint32(place > edge) + np.uint32(GAP * (place < 0))]
            gain = -own
            for k in range(len(task.weights)):
                gain += task.weights[k] * leaves[node, k]
            change[start] += gain
            if end < last[moved]:
                change[end + 1] -= gain
    for j in range(len(at)):
        running = 0.0
        for b in range(first[j], last[j] + 1):
            running += change[b]
            change[b] = running
    return total


@inner
def settle(
    trees: Trees, task: Task, at: np.ndarray, banned: int, stride: float, limit: float, memory: Memory
) -> tuple[float, float]:
    """Move `at` until it is accepted, then back for as long as it stays so. Return its cost, and how far it misses.

    The first move spares the feature `banned`. Each move is charged the `stride` too, and none passes the `limit`.
    """
    cost, change = task.cost, memory.change
    for _ in range(MOST_MOVES * len(at) + MOST_MOVES):
        total, spent, changes = profile(trees, task, at, memory), 0.0, 0
        for j in range(len(at)):
            if at[j] != task.home[j]:
                spent, changes = spent + cost[at[j]], changes + 1
        miss = max(total - task.ceiling, task.floor - total)
        merit, moved, target = 0.0, -1, 0
        for j in range(len(at)):
            if j == banned or at[j] < 0 or (at[j] == task.home[j] and changes >= task.max_changes):
                continue
            for b in range(task.first[j], task.last[j] + 1):
                extra = cost[b] - cost[at[j]]
                after = max(total + change[b] - task.ceiling, task.floor - total - change[b])
                if miss > 0:  # The best move gains most for its cost.
                    gain, price = miss - max(after, 0.0), max(extra, 0.0) + stride
                    allowed = spent + extra < limit
                else:  # The best retreat saves most for the room that it uses up.
                    gain, price = -extra, max(after - miss, 0.0) - SHRINKAGE * miss + NOTHING
                    allowed = after <= 0
                if allowed and gain > merit * price and gain > NOTHING:
                    merit, moved, target = gain / price, j, b
        if moved < 0 and (banned < 0 or miss > 0):
            return spent, (miss if changes <= task.max_changes else np.inf)
        if moved >= 0:
            at[moved] = target
        banned = -1
    return np.inf, np.inf


@compiled
def walk(trees: Trees, task: Task, starts: np.ndarray, draws: np.ndarray, found: np.ndarray, memory: Memory) -> float:
    """Put the cheapest accepted bins in `found`, and return their cost.

    It settles each of the `starts`, and then makes one further try for each line of `draws`, which are uniform.
    """
    at, kept, home, width = memory.places[0], memory.places[1], task.home, len(found)
    best = least_miss = np.inf
    for turn in range(len(starts) + len(draws)):
        banned = -1
        if turn < len(starts):
            for j in range(width):
                at[j] = starts[turn, j]
        else:
            banned = shake(task, kept, draws[turn - len(starts)], at)
        for j in range(width):
            at[j] = home[j] if min(at[j], home[j]) < 0 else nearest_open(task, j, at[j])
        # Where the cheap moves lead nowhere, as under `max_changes`, it takes those that gain most, at any cost.
        stride = STRIDE * best if best < np.inf else BOLD_STRIDE if turn else STRIDE
        cost, miss = settle(trees, task, at, banned, stride, OVERSHOOT * best, memory)
        cost = cost if miss <= 0 else np.inf
        if cost < LEEWAY * best or miss < least_miss or turn == 0:
            least_miss = miss if miss > 0 else -np.inf
            for j in range(width):
                kept[j] = at[j]
        if cost < best:
            best = cost
            for j in range(width):  # No single move need cost more than the whole of the best answer.
                found[j] = at[j]
                while task.first[j] < home[j] and task.cost[task.first[j]] > LEEWAY * best:
                    task.first[j] += 1
                while task.last[j] > home[j] and task.cost[task.last[j]] > LEEWAY * best:
                    task.last[j] -= 1
    return best


@inner
def nearest_open(task: Task, j: int, b: int) -> int:
    """The first bin on the way home from `b` that the feature may take."""
    b = min(max(b, task.first[j]), task.last[j])
    while task.cost[b] == np.inf:
        b += 1 if b < task.home[j] else -1
    return b


@inner
def shake(task: Task, kept: np.ndarray, draws: np.ndarray, at: np.ndarray) -> int:
    """Set `at` to `kept` with some changes undone, and perhaps with a new one. Return a feature that was undone."""
    width, undone, highest = len(at), -1, -1.0
    for j in range(width):
        at[j] = kept[j] if draws[j] >= MOST_UNDONE * draws[width + SEVERITY] else task.home[j]
        if kept[j] != task.home[j] and draws[j] > highest:
            undone, highest = j, draws[j]
    if undone >= 0:  # Half the time it goes all the way home, and otherwise a part of the way.
        share = max(2 * draws[width + SHARE] - 1, 0.0)
        at[undone] = task.home[undone] + int(share * (kept[undone] - task.home[undone]))
    if draws[width + JUMPS] < JUMP_ODDS:
        j = int(draws[width + FEATURE] * width)
        at[j] = task.first[j] + int(draws[width + PLACE] * (task.last[j] - task.first[j] + 1))
    return undone


@compiled
def price(
    starts: np.ndarray, least: np.ndarray, most: np.ndarray, cells: np.ndarray, task: Task, values: np.ndarray
) -> None:
    """Fill in the task's costs and ranges, and each bin's value that is nearest to the row.

    `cells` has five lines: each feature's own value, its bounds, the fee for a change, and the rate for its length.
    """
    for j in range(len(task.home)):
        own, low, high, fee, rate = cells[0, j], cells[1, j], cells[2, j], cells[3, j], cells[4, j]
        home = task.first[j] = task.last[j] = task.home[j]
        if home < 0:
            task.first[j] = 0
            continue
        for b in range(starts[j], starts[j + 1]):
            bottom, top = max(least[b], low), min(most[b], high)
            values[b], task.cost[b] = min(max(own, bottom), top), np.inf
            if bottom <= top:
                task.cost[b] = fee + rate * abs(values[b] - own)
                task.first[j], task.last[j] = min(task.first[j], b), max(task.last[j], b)
        values[home], task.cost[home] = own, 0.0
