import datetime
import random

import pandas as pd
import pytest
from layer.mock_llm import MockLLM, completion
from team.test_idempotency import client_of

import solvi_engine as sv
from solvi_workbench.data.contracts import contracts
from solvi_workbench.data.invoices import FIELDS, invoices

PAST, NEW = invoices(130), invoices(40, seed=1)
NUMBER, DATE, TEXT = (sv.Answer.field("text", holds) for holds in ("number", "date", "text"))


def truths(frame):
    return frame.fillna("not stated").to_dict("records")


def kinds_of(system):
    return [(q.answer.kind, *q.answer.options[1:2] * (q.answer.kind == "field")) for q in system.questions]


@pytest.mark.parametrize(
    ("answer", "value", "text", "quote"),
    [
        (NUMBER, "7838.80", "TOTAL RM7,838.80", "7,838.80"),
        (NUMBER, 7838.8, "Summe: 7.838,80 €", "7.838,80"),
        (NUMBER, "RM 1234.5", "2 x 1\u202f234,50", "1\u202f234,50"),
        (NUMBER, "1234567", "₹12,34,567.00", "12,34,567.00"),
        (NUMBER, "1200", "合計１，２００円", "１，２００"),
        (NUMBER, "12.5", "المجموع ١٢٫٥٠", "١٢٫٥٠"),
        (NUMBER, "-5", "Credit (5.00)", "(5.00)"),
        (NUMBER, "5", "Total 15.00 or 5.25", None),
        (NUMBER, "-5", "Total 5.00", None),
        (DATE, "2024-03-07", "Data: 7 marca 2024 r.", "7 marca 2024"),
        (DATE, "2024-04-07", "Tarih 07 NİSAN 2024", "07 NİSAN 2024"),
        (DATE, "07/03/2024", "this 7th day of March, 2024", "7th day of March, 2024"),
        (DATE, datetime.date(2024, 3, 7), "2024년 3월 7일", "2024년 3월 7일"),
        (DATE, "2024-03-07", "till 12 07-03-24 12:30", "07-03-24"),
        (DATE, "2024-03-07", "17/03/2024", None),
        (TEXT, "Acme (M) Sdn Bhd", "ACME (M)\nSDN. BHD.", "ACME (M)\nSDN. BHD"),
        (TEXT, "DE89370400", "IBAN DE89 3704 00", "DE89 3704 00"),
        (TEXT, "A-12-3", "A-1-23 and BA-12-3", None),
    ],
)
def test_a_value_is_found_however_it_is_written(answer, value, text, quote):
    catalog = sv.Catalog()
    catalog.rule("q")(lambda text: value)
    verdict = sv.System(catalog, [sv.Question("q", "Which?", answer)]).ask({"text": text})["q"]
    assert (verdict.quote and verdict.quote.text, verdict.cause) == (quote, None if quote else "quote")


def test_only_the_same_value_agrees():
    assert NUMBER.agrees("7838.80", "$7,838.8") and not NUMBER.agrees("7838.80", "7838.81")
    assert not NUMBER.agrees("Total 9.00 Cash 10.00", "9.00") and not TEXT.agrees("Acme Ltd Road 1", "Acme Ltd")
    assert not TEXT.agrees("A-", "A+") and not DATE.agrees("2024-03-07", "not stated")
    american, german = sv.Answer.field(holds="date", day_first=False), sv.Answer.field(holds="number", decimal=",")
    assert (DATE.find("03/07/2024"), american.find("03/07/2024")) == ("2024-07-03", "2024-03-07")
    assert german.value(german.find("1.234")) == 1234 and german.value(german.find("1,234")) == 1.234
    with pytest.raises(sv.SolviError, match="Give a date"):
        DATE.require("soon")
    clause = "Notice is thirty days."
    assert sv.Answer.span().agrees(f"{clause} It is written.", clause)
    assert not sv.Answer.span().agrees(clause + " It is written." * 20, clause)


def test_several_fields_are_answered_with_their_quotes_checked_and_replayed(workspace):
    system = sv.build(list(FIELDS), PAST, max_error=0.1, name="i", storage=workspace, spot_checks=0)
    assert [kind[1] for kind in kinds_of(system)] == ["text", "text", "date", "number", "text"]
    words = system.explain()
    assert "are written otherwise in the document" in words and "are not in the document (examples 11, 36" in words
    assert "“total”: of " in words and "false claim" not in words
    doubts = {(each.label, each.likelier) for each in system.report.suspects}
    assert ("total: a value is given", "the document has a different value") in doubts
    decisions, rows = system.ask_many(NEW[["text"]]), truths(NEW)
    for name in FIELDS:
        verdicts = [decision[name] for decision in decisions]
        assert sum(v.answer == row[name] for v, row in zip(verdicts, rows, strict=True)) >= 0.9 * len(NEW)
        assert all(
            row["text"][v.quote.start : v.quote.end] == v.quote.text
            for v, row in zip(verdicts, rows, strict=True)
            if v.quote
        )
    first, table = decisions[0]["total"], workspace.records.export("i")
    assert (table.total_answer[0], table.total_quote[0]) == (first.answer, first.quote.text)
    assert rows[0]["text"].splitlines()[-1].split()[0] in first.why
    assert system.ask({"text": "Dear Ann, see you at 5.30 in room 12."})["total"].by == "human"

    for decision, truth in zip(decisions, (f"EUR {float(first.answer):,.2f}", "0.07"), strict=False):
        workspace.outcomes.attach(decision.id, truth, question="total", by="Ann", sample="random")
    checked = workspace.status("i").checked
    assert (checked.count, checked.wrong) == (2, 1)
    with pytest.raises(sv.SolviError, match="no bulk answer"):
        workspace.reviews.answer_all("Ann", sv.Filter("i", question="total"), "1.00")
    with sv.Workspace(workspace.folder) as later:
        assert later.replay().ok


def test_labels_that_copy_their_documents_are_answered_alike_and_bad_ones_stop_nothing():
    german = PAST[PAST.text.str.contains("Gesamtbetrag")]
    pairs = [(text, text.split()[-2]) for text in german.text]
    pairs[:3] = [(pairs[0][0], "see the letter"), (pairs[1][0], "n/a"), (" ", "1,00")]
    system = sv.build(sv.Question("total", "How much?", sv.Answer.span()), pairs, max_error=0.3)
    assert "1 is not in the document (example 1)" in system.explain() and "without a text" in system.explain()
    text = next(text for text in NEW.text if "Gesamtbetrag" in text)
    assert system.ask({"text": text}).answer == text.split()[-2]


def test_recognition_can_be_overruled_and_the_choice_is_kept(workspace):
    past = PAST.head(24).assign(language=PAST.text.str.extract("(Netto|Subtotal|IVA|TVA)")[0])

    def build(label, **options):
        return sv.build(label, past, max_error=0.3, storage=workspace, **options)

    assert kinds_of(build("date")) == [("field", "date")] and kinds_of(build("language")) == [("choice",)]
    assert kinds_of(build("language", answer="fields")) == kinds_of(build("language")) == [("field", "text")]
    assert kinds_of(build("language", answer="auto")) == [("choice",)]
    with pytest.raises(sv.SolviError, match="no labels to define"):
        workspace.teamwork.define("date", "text", "The day of issue.", by="Ann")
    assert not workspace.doubts.can_send("date")
    passages = build("number", document="text", answer="clauses")
    assert kinds_of(passages) == [("span",)] and passages.report.clauses.found == 0  # a whole invoice is no answer
    assert kinds_of(build("number")) == [("span",)]
    for options, message in (
        ({"max_missed": {"1.00": 0.1}}, "not from a list"),
        ({"answer": "fields", "exclude": ["text"]}, "No column of texts"),
        ({"answer": "classes", "document": "text"}, "fields or clauses"),
        ({"answer": "fields", "tolerance": 1}, "do not apply"),
    ):
        with pytest.raises(sv.SolviError, match=message):
            build("total", **options)


def test_a_document_has_clauses_and_fields_at_once(workspace):
    past = contracts(60).assign(number=lambda frame: frame.text.str.extract(r"AGREEMENT (\S+)")[0])
    system = sv.build(["Termination", "number"], past, document="text", max_risk=0.1, storage=workspace)
    decision = system.ask({"text": contracts(3, seed=7).text[2]})
    assert kinds_of(system) == [("span",), ("field", "text")] and decision["number"].answer == "7-2"
    with sv.Workspace(workspace.folder) as later:
        assert later.replay().ok


def test_a_new_meaning_stops_it_until_it_has_learned_that_from_reviews_in_any_spelling(workspace):
    sv.build("total", PAST, max_error=0.15, storage=workspace, keep_learning=True, spot_checks=0.3)
    results = []
    for seed in range(1, 5):
        batch = invoices(80, seed, items=1)
        net = batch.text.str.split("\n").str[-3].str.extract(r"(\d[\d., ]*\d)")[0]  # as each invoice writes it
        decisions = workspace.system("total").ask_many(batch[["text"]])
        truth = dict(zip((decision.id for decision in decisions), net, strict=True))
        results.append([NUMBER.agrees(d.answer, truth[d.id]) for d in decisions if d.by == "s1"])
        for claim in workspace.reviews.claim("Ann", 200):
            workspace.reviews.answer(claim, truth[claim.decision_id])
        if seed < 4:
            workspace.maintain()
    assert not any(results[0]) and [] in results and len(results[-1]) > 60 and all(results[-1])
    assert workspace.replay().ok


def test_two_reviewers_who_write_one_value_differently_agree(workspace):
    sv.build("supplier", PAST.head(12), max_error=0.01, storage=workspace).ask({"text": NEW.text[0]})
    (claim,) = workspace.reviews.claim("Ann")
    workspace.reviews.answer(claim, NEW.supplier[0], second_opinion=True)
    (claim,) = workspace.reviews.claim("Bob")
    workspace.reviews.answer(claim, NEW.supplier[0].upper() + ".")
    assert workspace.reviews.backlog(sv.Filter("supplier")).waiting == 0


@pytest.mark.parametrize("kind", ["function", "llm"])
def test_a_slow_path_is_checked_against_the_document(kind, workspace):
    def wanted(amounts):  # Only arithmetic finds it, so that System 1 has to hand over.
        return min(amounts, key=lambda amount: amount[-2:]).replace(",", "")

    def reader(case):
        best = wanted(case["document"].split()[1::2])
        return "0.01" if best[0] == "7" else float(best)

    def model(request):
        shown = [request["messages"][-1]["content"].partition(f"candidate {n}")[2].lstrip('": ') for n in (1, 2, 3)]
        amounts = [each.split()[0] for each in shown]
        return completion({"total": {f"candidate {amounts.index(wanted(amounts)) + 1}": 1}})

    draw = random.Random(0)
    drawn = [[f"{draw.randrange(1000, 9999):,}.{c}" for c in draw.sample(range(10, 99), 3)] for _ in range(240)]
    examples = [("\n".join(f"Amount {each}" for each in amounts), wanted(amounts)) for amounts in drawn]
    with MockLLM() as mock:
        mock.usual = model
        slow = reader if kind == "function" else sv.LLM("mock", base_url=mock.url)
        system = sv.build("total", examples[:200], max_error=0.15, slow=slow, storage=workspace)
        decisions = system.ask_many({"text": text} for text, _ in examples[200:])
    second = [(d, label) for d, (_, label) in zip(decisions, examples[200:], strict=True) if d.by == "s2"]
    assert len(second) > 25 and all(d.answer == label == d.quote.text.replace(",", "") for d, label in second)
    lies = [d for d in decisions if d["total"].slow and d["total"].slow.misquoted]
    assert bool(lies) == (kind == "function") and all(d.by == "human" for d in lies)
    assert workspace.replay().ok


def test_from_the_command_line_and_over_http(cli, workspace, tmp_path):
    sv.write_table(PAST.head(80), tmp_path / "past.csv")
    sv.write_table(NEW[["text"]].head(3), tmp_path / "new.csv")
    assert "holds a date" in cli("build", "past.csv", "--label", "date", "--name", "d", "--max-error", 0.2)
    assert "holds a date" in cli("build", "past.csv", "--name", "d", "--seed", 1)
    cli("decide", "d", "new.csv", "--out", "out.csv")
    out = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert list(out.answer) == list(NEW.date[:3]) and all(map(str.__contains__, out.text, out.quote))
    with client_of(workspace) as api:
        api.headers["authorization"] = "Bearer any"
        options = {"label": ["total", "date"], "max_error": 0.2}
        built = api.post("/systems/i/build-from-file", content=(tmp_path / "past.csv").read_bytes(), params=options)
        assert "holds a number" in built.json()["text"]
        total = api.post("/systems/i/ask", json={"input": {"text": NEW.text[0]}}).json()["answers"]["total"]
    assert total["answer"] == NEW.total[0] and NEW.text[0][total["quote"]["start"] :].startswith(total["quote"]["text"])
