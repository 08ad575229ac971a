"""Saved explainers: settings and training rows as plain data, from which `load` fits the explainer again.

`archive` is the file, `values` and `cells` turn Python's and pandas' objects into what it holds, `training` keeps the
training table, and `ids` takes the ids out of that table first. `lessons` keeps what was taught.
"""
