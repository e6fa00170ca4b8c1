"""The queue of cases that wait for a person, and their answers."""
