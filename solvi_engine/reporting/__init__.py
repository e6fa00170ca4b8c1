"""What a system did in a period, for a regulator or a board."""
