"""Synthetic examples, generated here for the demo and the tests. No real person or company is in them."""
