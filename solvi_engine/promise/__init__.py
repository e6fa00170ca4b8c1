"""The statistics behind a promise: bounds, thresholds, the open-set gate, drift and spot checks.

Everything here works on plain arrays, and knows nothing of models or storage.
"""
