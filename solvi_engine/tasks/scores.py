"""Someone else's model, as the columns in which its answers and their scores come."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

from msgspec import Struct, structs

from solvi_engine.core.wording import listed, shown
from solvi_engine.errors import BuildError
from solvi_engine.tables.values import category_key, read_category

Scale = Literal["probability", "percent", "log", "logit", "levels"]
OWN_MODEL_HINT = (
    "If it is your own model, send its answer and confidence with each case instead, and build with "
    "scores=sv.Scores(answer=..., confidence=...). That works in `decide` and `serve` too."
)


class Scores(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Where your own model's results are, in the examples and in each case. Its answer is never changed.

    Args:
        answer: The column of its answer. Without one, its answer is the likeliest of the `probabilities`.
        confidence: The column that says how sure it is of that answer.
        probabilities: Instead of `confidence`, a column for each answer. Of two answers, one column is enough.
        version: The column that names the model's version. A new one must prove itself before it answers alone.
        scale: "probability" (0 to 1), "percent", "log" (log-probabilities), "logit" (or any number that is higher
            where the model is surer) or "levels". By default, the examples' values decide.
        levels: The few values that `confidence` takes, least sure first. Ratings and usual words, such as "low" and
            "high", need not be listed.
        refine: Whether to try learning from the other columns when the model is wrong. That is used only if it helps.
    """

    answer: str | None = None
    confidence: str | None = None
    probabilities: Mapping[Any, str] = {}
    version: str | None = None
    scale: Scale | None = None
    levels: Sequence[Any] = ()
    refine: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.probabilities, Mapping):
            raise BuildError(
                'probabilities names a column for each answer, as in {"spam": "p_spam", "ham": "p_ham"}; '
                f"got {shown(self.probabilities)}."
            )
        if not isinstance(self.levels, list | tuple):
            raise BuildError(f'levels is a list, as in ["low", "medium", "high"]; got {shown(self.levels)}.')
        for what, values in (("probabilities", self.probabilities), ("levels", self.levels)):
            if len({category_key(str(value)) for value in values} - {""}) < len(values):
                raise BuildError(f"Among the {what}, one is blank or listed twice: {listed(values)}.")
        by_answer = {read_category(answer): name for answer, name in self.probabilities.items()}
        structs.force_setattr(self, "probabilities", by_answer)
        structs.force_setattr(self, "levels", tuple(map(read_category, self.levels)))
        self._check()

    def _check(self) -> None:
        for name in self.columns:
            if not isinstance(name, str) or not name:
                raise BuildError(f"Scores takes the names of columns; got {shown(name)}.")
            if self.columns.count(name) > 1:
                raise BuildError(f"The column “{name}” is named twice among the scores.")
        if not (self.answer or self.probabilities):
            raise BuildError("Name the column of your model's answer, or a column of probabilities for each answer.")
        if self.confidence and self.probabilities:
            raise BuildError("Give your model's confidence or its probabilities, not both.")
        if self.scale not in (None, *get_args(Scale)):
            raise BuildError(f"scale is one of {listed(get_args(Scale))}; got {shown(self.scale)}.")
        if (self.levels or self.scale == "levels") and not (self.confidence and self.scale in (None, "levels")):
            raise BuildError("levels go with a column of confidence, and with no other scale.")
        if type(self.refine) is not bool:
            raise BuildError(f"refine is True or False; got {shown(self.refine)}.")

    @property
    def numbers(self) -> tuple[str, ...]:
        """The columns that say how sure the model is."""
        return tuple(self.probabilities.values()) if self.confidence is None else (self.confidence,)

    @property
    def columns(self) -> tuple[str, ...]:
        """All that it names."""
        return tuple(name for name in (self.answer, *self.numbers, self.version) if name is not None)
