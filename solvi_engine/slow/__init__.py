"""System 2: the typed-question contract and the back ends that answer it."""
