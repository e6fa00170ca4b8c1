"""Systems that are built from examples: building, running, watching and relearning them."""
