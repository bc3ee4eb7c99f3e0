"""One module for each name that ``python -m benchmarks`` takes, with its own helpers."""
