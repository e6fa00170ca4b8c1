"""A labelling job's figures in words."""

from typing import TYPE_CHECKING, Any

from solvi_engine.public import counted

if TYPE_CHECKING:
    from solvi_engine.public import Estimate, FirstPass


def estimate_in_words(estimate: "Estimate") -> str:
    cost = "at a price that is not set" if estimate.cost is None else f"costing about {estimate.cost:.4g}"
    return f"A first pass takes {counted(estimate.calls, 'call')} and about {estimate.tokens:,} tokens, {cost}."


def first_pass_in_words(done: "FirstPass") -> str:
    spent = "at most " * done.estimated + f"{done.tokens:,} tokens" + f", costing {done.cost:.4g}" * bool(done.cost)
    failed = f" {counted(done.failed, 'reply', 'replies')} could not be used." * bool(done.failed)
    left = f" {counted(done.left, 'row is', 'rows are')} left." * bool(done.left)
    return f"The LLM labelled {counted(done.labelled, 'row')} with {spent}.{failed}{left} {done.stopped or ''}".strip()


def legend_of(result: Any) -> list[str]:
    """What the columns that a job added to its `result` mean, for formats that have no place for it."""
    return [f"Column “{name}”: {meaning}" for name, meaning in result.attrs["legend"].items()]
