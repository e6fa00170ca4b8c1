"""One task for each kind of answer: how its labels are read, fitted, scored, judged wrong and reported."""
