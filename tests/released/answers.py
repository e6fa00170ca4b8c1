"""What is compared between the release and today's code, as plain JSON values."""

from released.slow_function import second_look

CLAUSES = ["Governing law", "Termination"]
QUESTIONS = {
    "table": ["decision"],
    "text": ["topic"],
    "encoded_text": ["topic"],
    "pairs": ["same"],
    "clauses": CLAUSES,
    "second_look": ["decision"],
}


def load(workspace, name):
    return workspace.system(name, slow=second_look if name == "second_look" else None)


def verdicts(name, decisions):
    each = (decision[question] for decision in decisions for question in QUESTIONS[name])
    return [{"answer": verdict.answer, "by": verdict.by, "why": verdict.why} for verdict in each]


def decide(system, cases):
    """Half of the cases one by one, then the others as a batch."""
    half = len(cases) // 2
    return [*map(system.ask, cases[:half]), *system.ask_many(cases[half:])]
