import random

import pytest
from layer.mock_llm import MockLLM, completion

import solvi_engine as sv
from solvi_workbench.data.contracts import CLAUSES, contracts

KINDS = list(CLAUSES)
NEW = contracts(160, seed=1)


def build(examples=None, **options):
    examples = contracts(200) if examples is None else examples
    return sv.build(KINDS, examples, **{"document": "text", "max_risk": 0.03, "name": "c"} | options)


def truth(row, kind):
    return row[kind] if isinstance(row[kind], str) else "not stated"


def test_clauses_are_quoted_under_the_promise_and_a_document_is_stored_once(workspace):
    system = build(storage=workspace, spot_checks=0.2)
    decisions = system.ask_many(NEW[["text"]])
    alone = wrong = 0
    for decision, row in zip(decisions, NEW.to_dict("records"), strict=True):
        for kind, verdict in decision.verdicts.items():
            if verdict.by == "s1":
                alone += 1
                wrong += truth(row, kind) not in verdict.answer
                quote = verdict.quote
                assert verdict.answer == (row["text"][quote.start : quote.end] if quote else "not stated")
    assert alone > 0.85 * 4 * len(NEW) and wrong <= 0.04 * 4 * len(NEW)
    assert len(workspace.records.search(sv.Query(kind="decision"), limit=999)) == len(NEW)
    assert "false claim" in system.explain() and 0 < system.report.clauses.found <= system.report.clauses.stated
    assert system.ask({"text": NEW.text[0]})[KINDS[0]].candidates == decisions[0][KINDS[0]].candidates
    for odd, cause in (("", "missing"), (7, "missing"), ("Настоящий договор.", "uncovered")):
        assert {verdict.cause for verdict in system.ask({"text": odd}).verdicts.values()} == {cause}
    with sv.Workspace(workspace.folder) as later:
        assert later.replay().ok and later.status("c").health == "holding"


def test_an_outcome_must_be_in_the_document_and_need_only_overlap(workspace):
    kind = KINDS[0]
    decision = next(d for d in build(storage=workspace).ask_many(NEW[["text"]]) if d[kind].by == "s1" and d[kind].quote)
    with pytest.raises(sv.SolviError):
        workspace.outcomes.attach(decision.id, "words that are nowhere", question=kind, by="Ann")
    workspace.outcomes.attach(
        decision.id, decision[kind].answer.rpartition(" ")[0], question=kind, by="Ann", sample="random"
    )
    checked = workspace.status("c").checked
    assert (checked.count, checked.wrong) == (1, 0)


def test_reviewed_documents_are_relearned_from(workspace):
    build(storage=workspace, spot_checks=0).ask_many(NEW[["text"]])
    assert workspace.relearn("c").waiting >= 4 * 100
    rows = {row["text"]: row for row in NEW.to_dict("records")}
    for claim in workspace.reviews.claim("Ann", 999):
        workspace.reviews.answer(claim, truth(rows[claim.input["text"]], claim.question))
    relearned = workspace.relearn("c")
    assert relearned.system.report.promised and relearned.system.report.examples["calibration"] == 4 * 100
    assert workspace.compare("c", relearned.version).compared == 4 * len(NEW)


def test_a_new_reading_of_a_clause_stops_it_until_it_has_learned_that(workspace):
    build(storage=workspace, keep_learning=True, spot_checks=0.2)
    results = []
    for seed in range(1, 6):
        batch = contracts(50, seed).assign(**{KINDS[0]: None})  # from now on, such clauses do not count
        decisions = workspace.system("c").ask_many(batch[["text"]])
        rows = dict(zip((decision.id for decision in decisions), batch.to_dict("records"), strict=True))
        verdicts = [(v, truth(rows[d.id], kind)) for d in decisions for kind, v in d.verdicts.items()]
        results.append([right in verdict.answer for verdict, right in verdicts if verdict.by == "s1"])
        for claim in workspace.reviews.claim("Ann", 200):
            workspace.reviews.answer(claim, truth(rows[claim.decision_id], claim.question))
        workspace.maintain()
    assert results[0].count(False) > 20 and [] in results
    assert len(results[-1]) > 100 and results[-1].count(False) <= 0.04 * 200
    assert workspace.built("c").report.fit.held_reviews and workspace.replay().ok


def test_a_repeated_document_stays_on_one_side():
    report = build(contracts(60).iloc[[*range(60)] * 3]).report
    assert report.repeats == 120 and all(count % (3 * 4) == 0 for count in report.examples.values())


def lottery(frame):
    """Documents whose clause only arithmetic can find, so that System 1 has to hand them over."""
    draw = random.Random(0)
    examples = []
    for row in frame.to_dict("records"):
        lines = [f"{draw.random():.9f} " + "The parties agree to these terms in good faith. " * 4 for _ in range(3)]
        quote = min(lines).strip() if min(lines) < "0.25" else None
        examples.append(("\n\n".join([*lines, row["text"][:34]]), quote))
    return examples


@pytest.mark.parametrize("kind", ["function", "llm"])
def test_a_slow_path_gets_passages_and_is_quote_checked(kind, workspace):
    def reader(case):
        best = min(case["passages"])[:30]
        return "0.0 was never said" if best[4] == "7" else best[:11] if best < "0.25" else "not stated"

    def model(request):
        prompt = request["messages"][-1]["content"]
        starts = [prompt.partition(f"passage {n}")[2].lstrip('": ')[:11] for n in (1, 2, 3)]
        best = min(start for start in starts if start[:1] == "0")
        return completion({"q": {f"passage {starts.index(best) + 1}" if best < "0.25" else "not stated": 1}})

    examples, question = lottery(contracts(460)), sv.Question("q", "The lowest?", sv.Answer.span())
    with MockLLM() as mock:
        mock.usual = model
        slow = reader if kind == "function" else sv.LLM("mock", base_url=mock.url)
        system = sv.build(question, examples[:400], max_risk=0.05, slow=slow, storage=workspace)
        decisions = system.ask_many({"text": text} for text, _ in examples[400:])
    second = [(d, text, quote) for d, (text, quote) in zip(decisions, examples[400:], strict=True) if d.by == "s2"]
    assert len(second) > 30
    for decision, text, quote in second:
        assert decision.answer == (text[decision.quote.start : decision.quote.end] if quote else "not stated")
    lies = [d for d in decisions if d["q"].slow and "never said" in d["q"].slow.text]
    assert bool(lies) == (kind == "function") and all(d.by == "human" and "quote fails" in d.why for d in lies)
    assert workspace.replay().ok


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.assign(Termination="Never said."), "Example 1: the quote “Never said.” for “Termination”"),
        (lambda frame: frame.assign(Termination="[[5, 99999]]"), "has the offsets"),
        (lambda frame: frame.assign(text=" "), "Example 1 has no text"),
        (lambda frame: frame.drop(columns="Termination"), "need a column “Termination”"),
        (lambda frame: frame.assign(**dict.fromkeys(KINDS)), "has a labelled quote"),
        (lambda frame: frame.head(3), "only 3"),
    ],
)
def test_unusable_documents_are_named(change, message):
    with pytest.raises(sv.SolviError, match=message):
        build(change(contracts(20)))


def test_from_the_command_line(cli, tmp_path):
    sv.write_table(contracts(150), tmp_path / "past.csv")
    sv.write_table(NEW[["text"]].head(5), tmp_path / "new.csv")
    assert "false claim" in cli("build", "past.csv", "--document", "text", "--name", "c", "--max-risk", 0.03)
    cli("decide", "c", "new.csv", "--out", "out.csv")
    answers = sv.read_table(tmp_path / "out.csv")["Governing law_answer"]
    assert all(truth(NEW.iloc[at], "Governing law") in answer for at, answer in enumerate(answers))
