"""The engine behind `WindowRepair`: from a detector's alarms to faults, and to readings that the detector accepts.

It needs no torch. In the order in which data flows:

- `log` parts the user's table by machine. `states` reads its text, and `kinds` finds its totals and angles.
- `plant` holds what `fit` learns. The `baseline` is what a sensor usually reads: its `seasons`, and a level that may
  wander. `autoregression` fits the `dynamics`: how each step departs from the baseline, given those before it.
- `detector` slides the user's detector over a log, or `surprise` if there is none. `gaps` fills in missing readings.
- `sweep` goes from alarm to alarm, and cuts a `stretch` of the log around each.
- `diagnosis` finds the faults that explain the stretch's `evidence`, by trying the `shapes` of a fault on each sensor.
  `spreading` fits how far the effects followed a fault.
- `mending` undoes the faults that the detector minds, within the `rules`. If an alarm remains, `nudging` ends it, or
  `refilling` if there is no detector.
- `grouping` joins the alarms into incidents, and parts them where `departures` from the recent past show a new trouble.
- `findings`, `blame`, `bands` and `sentences` describe each incident. `summary` makes the `result` of them.
"""
