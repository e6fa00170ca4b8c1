"""A model proposes, code checks and renders, and the run replays to the same bytes."""
