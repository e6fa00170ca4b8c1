"""Turns the engine's objects into words, HTML and JSON, for the commands, the API, the pages and the Space alike."""
