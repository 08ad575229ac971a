"""Benchmarks of the time-series methods."""
