"""The IARC paper's experiments: `python -m benchmarks.paper DATA`, where Alibi and its TensorFlow are installed."""
