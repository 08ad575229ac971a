"""The genetic search. Arrays are (row, candidate, feature): all rows evolve in lock-step, and none affects another."""
