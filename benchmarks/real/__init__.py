"""Benchmarks on anomalies and errors that nobody here planted."""
