"""PDF, Word, e-mail and text files as cases: a table with one row for each file. `collecting.py` is the way in."""
