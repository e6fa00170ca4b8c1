"""Version 1 of the check, which only replays the runs that it made. Its findings must never change."""
