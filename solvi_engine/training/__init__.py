"""From examples to a calibrated version and its report: split, fit, score the held-out rows, set the thresholds."""
