"""Building on someone else's scores: their forms and scales, faults in them, and the promise."""

import numpy as np
import pandas as pd
import pytest

import solvi_engine as sv
from solvi_engine.public import find_scores, find_scores_alone
from solvi_workbench.data import predictions, refunds, tickets

SCORES = sv.Scores("prediction", "confidence")
BY_ANSWER = sv.Scores(probabilities={"spam": "p_spam", "ham": "p_ham"})


def mails(count, seed=0):
    """Synthetic. The model is twice as sure, in log-odds, as it should be."""
    draw = np.random.default_rng(seed)
    logit = draw.normal(0, 3.5, count)
    p = 1 / (1 + np.exp(-2 * logit))
    truth = np.where(draw.random(count) < 1 / (1 + np.exp(-logit)), "spam", "ham")
    said = {"prediction": np.where(p > 0.5, "spam", "ham"), "confidence": np.maximum(p, 1 - p)}
    return pd.DataFrame({"truth": truth, **said, "p_spam": p, "p_ham": 1 - p})


def only(frame, scores):
    return frame[["truth", *scores.columns]]


def results(system, frame):
    """Which cases are answered alone, and the share of those that is wrong."""
    decisions = system.ask_many(frame.drop(columns="truth"))
    alone = np.array([each.by == "s1" for each in decisions])
    assert [each.answer for each in decisions if each.by == "s1"] == frame["prediction"][alone].tolist()
    return alone, (frame["prediction"] != frame["truth"])[alone].mean()


def logit(p):
    return np.log(p.clip(1e-15) / (1 - p).clip(1e-15))


@pytest.mark.parametrize(
    ("scores", "scaled", "scale"),
    [
        (SCORES, lambda p: 100 * p, "percent"),
        (SCORES, np.log, "log"),
        (SCORES, logit, "logit"),
        (SCORES, lambda p: p.map("{:.10%}".format), "probability"),
        (BY_ANSWER, lambda p: p, "probability"),
        (BY_ANSWER, lambda p: np.log(p.clip(1e-9)).where(p > 1e-9, -np.inf), "log"),
        (BY_ANSWER, lambda p: np.log(p.clip(1e-15)) + 3, "logit"),
        (sv.Scores(probabilities={"spam": "p_spam"}), lambda p: 100 * p, "percent"),
        (sv.Scores("prediction", "p_spam"), lambda p: p, "probability"),
    ],
)
def test_every_form_and_scale_answers_the_same_cases(scores, scaled, scale):
    past, new = mails(600), mails(400, 1)
    expected, _ = results(sv.build("truth", only(past, SCORES), scores=SCORES, max_error=0.05), new)
    past, new = (frame.assign(**{name: scaled(frame[name]) for name in scores.numbers}) for frame in (past, new))
    system = sv.build("truth", only(past, scores), scores=scores, max_error=0.05)
    assert system.spec.settings.scores.scale == scale
    assert expected.mean() > 0.4 and (results(system, new)[0] == expected).mean() > 0.98


@pytest.mark.parametrize(
    ("names", "levels"),
    [(["Low", "medium", "HIGH"], ()), ([1, 3, 5], ()), (["meh", "ok", "top"], ["meh", "ok", "top"])],
)
def test_a_coarse_level_is_answered_whole_or_not_at_all(names, levels):
    past, new = (
        frame.assign(confidence=[names[at] for at in np.searchsorted([0.9, 0.998], frame["confidence"])])
        for frame in (mails(700), mails(300, 1))
    )
    system = sv.build("truth", only(past, SCORES), scores=sv.Scores(*SCORES.columns, levels=levels), max_error=0.04)
    assert (results(system, new)[0] == (new["confidence"] == names[2])).all()
    assert "not one of" in system.ask({"prediction": "ham", "confidence": "sort of"}).why


def test_the_promise_holds_no_row_is_fitted_on_and_trust_reads_as_a_chance():
    new, errors = mails(30_000, 99), []
    wrong = (new["prediction"] != new["truth"]).to_numpy()
    for seed in range(12):
        system = sv.build("truth", only(mails(500, seed), SCORES), scores=SCORES, max_error=0.05)
        assert system.report.examples["calibration"] == 500
        alone, _ = results(system, new[:600])
        errors += [wrong[new["confidence"] >= new["confidence"][:600][alone].min()].mean()] if alone.any() else []
    assert len(errors) >= 10 and sum(error > 0.05 for error in errors) <= 3 and np.mean(errors) > 0.025
    system = sv.build("truth", only(mails(3_000), SCORES), scores=SCORES, max_error=0.05)
    trust = np.array([each.trace.answers["truth"].trust for each in system.ask_many(new[:4_000])])
    for band in np.array_split(np.argsort(trust), 4):
        assert trust[band].mean() == pytest.approx(1 - wrong[band].mean(), abs=0.04)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"confidence": None}, "“confidence” is blank"),
        ({"confidence": float("nan")}, "“confidence” is blank"),
        ({"confidence": 99.9}, "not a probability from 0 to 1"),
        ({"confidence": float("inf")}, "not a probability"),
        ({"confidence": True}, "not a probability"),
        ({"confidence": "sure"}, "not a probability"),
        ({"prediction": "I cannot say"}, "not one of the answers"),
        ({"prediction": ["spam"]}, "not one of the answers"),
    ],
)
def test_a_faulty_result_goes_to_a_person(workspace, change, why):
    system = sv.build("truth", only(mails(300), SCORES), scores=SCORES, max_error=0.1, storage=workspace)
    sound = {"prediction": " Spam", "confidence": "0.9999"}
    good, bad, absent = system.ask_many([sound, sound | change, {"prediction": "spam"}])
    assert (good.answer, bad.by, absent.by) == ("spam", "human", "human")
    assert why in bad.why and "“confidence” is missing" in absent.why
    assert workspace.replay().ok


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: {"scores": sv.Scores()}, "Name the column"),
        (lambda: {"scores": sv.Scores("prediction", "confidense")}, "Did you mean “confidence”"),
        (lambda: {"scores": sv.Scores("truth", "confidence")}, "column of the right answers"),
        (lambda: {"scores": sv.Scores("p_ham", "confidence")}, "cannot be read in 100 of 100"),
        (lambda: {"scores": sv.Scores("prediction", "confidence", scale="log")}, "not a log-probability"),
        (lambda: {"scores": sv.Scores("p_ham", "prediction")}, "least sure first"),
        (lambda: {"scores": sv.Scores(probabilities={"spm": "p_spam", "ham": "p_ham"})}, "Did you mean “spam”"),
        (lambda: {"scores": sv.Scores(probabilities=["p_spam"])}, "a column for each answer"),
        (lambda: {"scores": sv.Scores("prediction", version="p_ham")}, "No version"),
        (lambda: {"scores": "confidence"}, "Give scores as in"),
        (lambda: {"scores": SCORES, "exclude": ["confidence"]}, "cannot be left out"),
        (lambda: {"scores": SCORES, "document": "p_ham"}, "do not apply"),
    ],
)
def test_unusable_scores_are_refused(workspace, arguments, message):
    with pytest.raises(sv.SolviError, match=message):
        sv.build("truth", mails(100), max_error=0.1, storage=workspace, **arguments())
    assert workspace.systems() == []


def test_a_weak_model_answers_the_part_that_it_is_good_at():
    for seed in range(3):
        frame, draw = only(mails(2_000, seed), SCORES), np.random.default_rng(seed)
        lost = frame["confidence"].rank(pct=True) < 0.65
        frame.loc[lost, "prediction"] = draw.choice(["spam", "ham"], lost.sum())
        frame.loc[draw.random(2_000) < 0.015, "truth"] = "other"
        assert sv.build("truth", frame, scores=SCORES, max_error=0.05, max_missed={}).report.point.share > 0.25


def test_an_erased_answer_leaves_the_columns_of_probabilities_too(workspace):
    scores = sv.Scores(probabilities={"Ann Smith": "p_spam", "ham": "p_ham"})
    frame = only(mails(300), scores).replace({"spam": "Ann Smith"})
    sv.build("truth", frame, scores=scores, max_error=0.1, storage=workspace).ask_many(frame[:20].drop(columns="truth"))
    workspace.erase_value("Ann Smith", by="Bob", why="asked")
    system = workspace.system("truth")
    assert b"Smith" not in workspace.records.get(system.version).body and workspace.replay().ok
    assert [system.ask({"p_spam": p, "p_ham": 1 - p}).answer for p in (0.9999, 0.0001)] == [None, "ham"]


def test_columns_of_predictions_are_found_and_others_are_not():
    frame = mails(200)
    assert find_scores(only(frame, SCORES)) == ("truth", SCORES)
    assert find_scores(only(frame, BY_ANSWER)) == ("truth", BY_ANSWER)
    assert [find_scores_alone(frame[list(each.columns)]) for each in (SCORES, BY_ANSWER)] == [SCORES, BY_ANSWER]
    assert find_scores(frame[["truth"]].assign(y_score=frame["p_spam"])).scores.probabilities == {"spam": "y_score"}
    assert find_scores(predictions.results(200)).scores.version == "model_version"
    assert find_scores(refunds.examples(200)) is None and find_scores(tickets.examples(200)) is None
    assert "To keep its answers, build with scores" in sv.build("truth", frame, max_error=0.1).explain()


def test_advice_is_about_the_model_that_was_brought():
    frame = only(mails(500), SCORES)
    said = sv.build("truth", frame, scores=sv.Scores("prediction"), max_error=0.02).explain()
    assert "“confidence” looks like one" in said and "twice as many" not in said and "not needed" not in said
    unsure = frame.assign(confidence=np.random.default_rng(0).uniform(0.5, 1, 500))
    said = sv.build("truth", unsure, scores=SCORES, max_error=0.01).explain()
    assert "a better model or prompt" in said and "columns that tell" not in said
    with pytest.raises(sv.SolviError, match="several models"):
        sv.build("truth", frame.assign(llm_answer=frame["prediction"]), scores=True, max_error=0.1)


def test_other_columns_are_used_only_where_they_tell_of_mistakes(workspace, workspace_location):
    past, new = predictions.results(3_000), predictions.results(2_000, 10_000)
    past["correct"] = past["prediction"] == past["truth"]
    plain = sv.build("truth", past, scores=sv.Scores(*SCORES.columns, refine=False), max_error=0.07)
    sv.build("truth", past, scores=SCORES, max_error=0.07, storage=workspace)
    with sv.Workspace(workspace_location) as again:
        refined = again.system("truth")
        (before, _), (after, error) = results(plain, new), results(refined, new)
        assert after.mean() > before.mean() + 0.2 and error < 0.07 and again.replay().ok
    assert refined.report.own.unrefined < refined.report.point.share - 0.2
    assert "By your model's confidence alone" in refined.explain() and "correct" not in refined.required

    noisy = only(mails(1_000), SCORES).assign(hour=np.random.default_rng(5).integers(0, 24, 1_000))
    system = sv.build("truth", noisy, scores=SCORES, max_error=0.05)
    assert system.required == SCORES.columns and system.report.examples["calibration"] == 1_000


def test_the_text_gives_a_second_opinion_on_a_model_without_a_confidence():
    frame = predictions.results(1_500, skill=0.7).drop(columns=["confidence", "channel"])
    frame["message"] = tickets.examples(1_500)["message"]
    system = sv.build("truth", frame[:1_200], scores=sv.Scores("prediction"), max_error=0.05)
    alone, error = results(system, frame[1_200:])
    assert system.report.own.unrefined == 0 and alone.mean() > 0.6 and error < 0.05
