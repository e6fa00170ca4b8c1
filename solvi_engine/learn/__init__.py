"""From labelled examples to a calibrated model and its report."""
