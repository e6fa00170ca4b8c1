"""Labels a file under a promise: people teach a model, and a blind sample certifies the rest. Start with `job.py`."""
