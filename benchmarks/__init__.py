"""Run each as `python -m benchmarks.NAME`. docs/benchmarks.md has the method and the results."""
