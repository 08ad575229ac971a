"""Measurements of quality and speed. Each takes the data folder, laid out as in data.md, as an argument."""
