"""Bounds, thresholds, the open-set gate, drift and spot checks. Arrays in, numbers out."""
