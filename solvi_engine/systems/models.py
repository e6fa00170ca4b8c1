"""The three kinds of model: for a table, for pairs and for clauses. Only this file tells them apart."""

from collections.abc import Sequence

from solvi_engine.core.questions import Question
from solvi_engine.heads import kind_of
from solvi_engine.heads.archive import unpack
from solvi_engine.learn.examples import Examples
from solvi_engine.learn.fitting import Drawn, fit_model
from solvi_engine.learn.model import Model, Usage
from solvi_engine.learn.report import Fit
from solvi_engine.learn.settings import Settings
from solvi_engine.ledger.versions import Versions
from solvi_engine.progress import Progress
from solvi_engine.systems.runner import Runner
from solvi_engine.systems.spec import Spec


def fit_any(
    questions: Sequence[Question],
    examples: Examples,
    plan: Runner,
    settings: Settings,
    progress: Progress,
    drawn: Drawn | None,
) -> tuple[Model, Fit]:
    if questions[0].answer.kind == "span":
        from solvi_engine.documents.fitting import fit_clauses

        return fit_clauses(questions, examples, settings, progress, drawn)
    if settings.pairs:
        from solvi_engine.documents.pairs import fit_pairs

        return fit_model(questions[0], examples, plan, settings, progress, drawn, fit_pairs)
    return fit_model(questions[0], examples, plan, settings, progress, drawn)


def load_model(questions: Sequence[Question], spec: Spec, versions: Versions) -> Model:
    assert spec.parts
    head = kind_of(spec.settings.head).load(versions.load_parts(spec.parts.head))
    usage = Usage.load(versions.load_parts(spec.parts.usage))
    if not spec.parts.reader:
        return Model(questions[0], spec.profiles, head, usage, spec.classes)
    data = unpack(versions.load_parts(spec.parts.reader))
    if spec.settings.pairs:
        from solvi_engine.documents.pairs import PairModel, PairReader

        reader = PairReader.from_data(data, [profile.column for profile in spec.profiles[:-1]])
        return PairModel(questions[0], spec.profiles, head, usage, spec.classes, reader)
    from solvi_engine.documents.clauses import ClauseModel
    from solvi_engine.heads.clauses import Finder

    return ClauseModel(questions, spec.profiles[0], head, usage, Finder.from_data(data))
