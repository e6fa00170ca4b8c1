"""Conformance checks for heads, slow paths and specialists."""

import json
from collections.abc import Callable
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from solvi_engine.core.questions import Question
from solvi_engine.slow.path import Cases, SlowAnswer, as_slow_path
from solvi_engine.tables.columns import Column
from solvi_engine.testing.demands import demand, without_raising

if TYPE_CHECKING:
    from solvi_engine.specialist.specialist import Specialist


@without_raising("head")
def check_head(fit: Callable[..., Any], load: Callable[[bytes], Any]) -> None:
    """Check that a head learns a small, easy table, scores reproducibly, and survives being stored.

    Args:
        fit: Fits a head. It is called as `solvi_engine.heads.fit_head` is.
        load: Recreates a head from the bytes of its `dump`, as `solvi_engine.heads.load_head` does.
    """
    import numpy as np

    from solvi_engine.heads import TOLERANCE

    draw = np.random.default_rng(0)
    labels = draw.integers(3, size=400)
    rows: list[Any] = [(float(10 * label + draw.normal()), "abc"[label]) for label in labels]
    columns, new = [Column("size", "number"), Column("kind", "category")], [*rows[300:], (None, None), (1e9, "unseen")]

    def fitted() -> Any:
        return fit(columns, rows[:300], labels[:300], 3, units=np.arange(300), seed=0, progress=lambda *told: None)

    head = fitted()
    scores = head.predict(new)
    chances, trust = scores.probabilities, scores.trust
    demand((chances.shape, trust.shape) == ((len(new), 3), (len(new),)), "predict must score every row and class.")
    demand(
        (chances >= 0).all() and np.allclose(chances.sum(axis=1), 1, atol=TOLERANCE), "Probabilities must add up to 1."
    )
    demand(((trust >= 0) & (trust <= 1)).all(), "Trust must lie between 0 and 1, for blank and unseen values too.")
    demand((chances[:100].argmax(axis=1) == labels[300:]).mean() >= 0.9, "The head must learn an easy table.")

    def agrees(other: Any, part: slice = slice(None)) -> bool:
        pairs = ((other.probabilities, chances[part]), (other.trust, trust[part]))
        return all(np.allclose(one, two, atol=TOLERANCE) for one, two in pairs)

    alone = all(agrees(head.predict(new[at : at + 1]), slice(at, at + 1)) for at in range(5))
    demand(alone, "A row's scores must not depend on the other rows of its batch.")
    demand(agrees(fitted().predict(new)), "The same examples and seed must give the same head.")
    stored = head.dump()
    demand(isinstance(stored, bytes) and stored[:1] + stored[-1:] != b"\x80.", "dump must give bytes, and no pickle.")
    demand(agrees(load(stored).predict(new)), "A stored head must score as it did before.")
    weights = head.weights(new, chances.argmax(axis=1), scores)
    demand(weights is None or weights.shape == (len(new), 2), "weights must give None, or one for each row and column.")
    demand(isinstance(head.description, str) and isinstance(head.notes, list), "A head has a description and notes.")
    demand(hasattr(head, "held_out") and hasattr(head, "strangers"), "A head has held_out and strangers.")


@without_raising("slow path")
def check_slow_path(slow: object, question: Question, cases: Cases) -> None:
    """Check that a slow path gives one valid answer or error for each case, in order.

    Args:
        slow: Anything that `build` takes as `slow=`.
        question: The question to ask.
        cases: A few cases with different answers. Each is asked about twice, which may cost money.
    """
    path, given = as_slow_path(slow), deepcopy(list(cases))
    identity, answers = path.identity, path.answer_many(question, given)
    demand(identity and isinstance(identity, str) and identity == path.identity, "identity is a text that stays.")
    demand(given == list(cases), "answer_many must not change the cases.")
    demand(len(answers) == len(cases), "answer_many must give one answer a case.")
    for found in (*answers, *path.answer_many(question, [{}])):
        demand(isinstance(found, SlowAnswer), "Each answer is a SlowAnswer.")
        demand((found.answer is None) == bool(found.error), "Each answer has either an answer or an error.")
        demand(found.answer in (None, *question.answer.options), f"{found.answer!r} is not one of the answers.")
        demand(0 <= found.confidence <= 1 and min(found.cost, found.tokens) >= 0, "A confidence lies between 0 and 1.")
    demand(any(found.answer is not None for found in answers), f"It answered no case. {answers and answers[0].error}")
    backwards = [found.answer for found in path.answer_many(question, given[::-1])]
    demand(backwards[::-1] == [found.answer for found in answers], "Answers must come in the order of the cases.")
    demand(path.answer_many(question, []) == [], "No cases must give no answers.")
    demand(min(path.estimate(question, given)[:2]) >= 0, "estimate must count calls and tokens.")
    json.dumps(path.settings(), allow_nan=False)


@without_raising("specialist")
def check_specialist(specialist: "Specialist", source: str, question: str | None = None, **how: Any) -> None:
    """Check that a specialist is deterministic, replays, and objects to a spec that its source does not support.

    Args:
        specialist: The specialist.
        source: A text from which it makes an output.
        question: What is wanted, as for `run`.
        **how: `proposer=` or `proposal=`, as for `run`.
    """
    run = specialist.run(source, question, **how)
    demand(run.ok, f"It must make something of this source. {run.report()}")
    again = specialist.run(source, question, proposal=run.proposal)
    demand((again.output, again.checked.issues) == (run.output, run.checked.issues), "check and render must not vary.")
    replayed = specialist.replay(json.loads(json.dumps(run.to_dict())), source)
    demand(replayed.ok, f"A stored run must replay. {' '.join(replayed.problems)}")
    demand(not specialist.replay(run.to_dict(), f"{source} more").ok, "Replay must notice another source.")
    unfounded = specialist.run("This text is about nothing.", question, proposal=run.proposal)
    demand(unfounded.checked.issues and unfounded.output != run.output, "check must hold the spec against the source.")
    demand(not specialist.run(source, question, proposal="[not a spec").ok, "An invalid proposal must give no output.")
