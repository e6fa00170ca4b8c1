"""What comes back out: cells as typed, every row of the file, and only answers that stand."""

import csv
import io
import json
from datetime import date
from decimal import Decimal

import leave
import openpyxl
import pandas as pd
import pytest
from refunding import build, cases

import solvi_engine as sv
from solvi_engine.systems.files import decide_cases, decide_form, read_cases
from solvi_engine.tables.writing import table_bytes

TYPED = """id,text,item,rate,seen,price,zip,paid,score
2024.0050,a,12E3,7.50%,13/03/2024,1990.90,01067,TRUE,1
2024.005,b,10E0,0.50%,14/03/2024,n/a,10115,false,2
007,c,11E1,1.50%,15/03/2024,"1,200.50",01067,TRUE,3
7,d,12E2,2.50%,,15,10115,true,4
"""


@pytest.fixture
def keyed(workspace):
    rules = leave.escalating(None)
    return sv.System(rules.catalog, rules.questions, name="claims", storage=workspace, key="id")


def decide(system, content, name="today.csv", **options):
    content = content.encode() if isinstance(content, str) else content
    return decide_cases(system, *read_cases(system, content, name=name), name, **options)


def as_csv(frame, width):
    return [row[:width] for row in csv.reader(io.StringIO(table_bytes(frame, ".csv").decode("utf-8-sig")))]


def test_cells_come_back_as_typed_and_amounts_stay_numbers(workspace, keyed):
    decided = decide(keyed, TYPED)
    assert [each.key for each in workspace.records.decisions()] == ["2024.0050", "2024.005", "007", "7"]
    for frame in (decided.frame(), workspace.records.export("claims"), workspace.records.export(batch=decided.batch)):
        assert as_csv(frame, 9) == list(csv.reader(io.StringIO(TYPED)))
        assert "score (result)" in frame
        content = table_bytes(frame, ".xlsx")
        sheet, legend = openpyxl.load_workbook(io.BytesIO(content))
        first = ["2024.0050", "a", "12E3", "7.50%", "13/03/2024", 1990.9, "01067", "TRUE", 1]
        assert [cell.value for cell in sheet[2][:9]] == first
        assert [sheet[cell].number_format for cell in ("F2", "F4")] == ["0.00", "#,##0.00"]
        assert "s1: the model" in dict(legend.values)["answered_by"]
        assert len(sv.read_table(content, name="answers.xlsx")) == 4
        assert json.loads(table_bytes(frame, ".json"))[0]["price"] == 1990.9
        assert pd.read_parquet(io.BytesIO(table_bytes(frame, ".parquet")))["price"][0] == "1990.90"


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_typed_files_keep_their_values(workspace, keyed, suffix):
    given = {"id": ["007", "7"], "text": ["a", "b"], "on": [date(2024, 3, 1)] * 2, "paid": [True, False]}
    given = pd.DataFrame(given | {"amount": [Decimal("12.25"), Decimal("3.75")]})
    decided = decide(keyed, table_bytes(given, suffix), f"today{suffix}")
    for frame in (decided.frame(), workspace.records.export("claims")):
        assert frame[given.columns].to_numpy().tolist() == given.to_numpy().tolist()


def test_erasure_finds_a_cell_by_how_it_was_typed(workspace, keyed):
    decided = decide(keyed, TYPED)
    form = decide_form(keyed, {"id": "1.10", "text": "e", "item": "12E3"})
    assert workspace.records.decision(form.id).key == "1.10"
    assert set(workspace.erase_value("12E3", by="Ann", why="asked").records) == {decided.decisions[0].id, form.id}
    assert list(decided.frame()["text"]) == list(workspace.records.export("claims")["text"]) == ["b", "c", "d"]


def test_an_overlapping_file_is_counted_and_downloaded_whole(workspace, keyed):
    decide(keyed, "ID,Text\n1,one\n2,two\n3,three\n")
    overlapping = "id,text\n4,four\n2,two\n3,changed\n4,four\n1,one\n"
    decided = decide(keyed, overlapping, priority="high")
    counts = decided.counts
    assert (counts.new, counts.changed, counts.known, counts.duplicates) == (1, 1, 2, 1)
    for claim in workspace.reviews.claim("Ann", 3):
        workspace.reviews.answer(claim, "pay")
    for frame in (decided.frame(), workspace.records.export("claims", batch=decided.batch)):
        assert list(frame["id"]) == list("42341")
        assert list(frame["final_answer"]) == ["pay", None, "pay", "pay", "pay"]
        assert list(frame["waiting"]) == [False, True, False, False, False]
    assert list(workspace.records.export("claims")["closed"]) == [None, None, "replaced", None, None]

    before = workspace.records.count()
    assert (decide(keyed, overlapping).batch, workspace.records.count()) == (None, before)
    again = decide(keyed, overlapping, again=True)
    assert (again.counts.new, again.counts.decided_again, again.counts.duplicates) == (0, 4, 1)
    assert list(decided.frame()["decision_id"]) == [each.id for each in again.decisions]


def test_only_an_answer_that_stands_is_final(workspace):
    system = build(workspace, spot_checks=1.0, key="request_id")
    first = pd.DataFrame(cases(30))
    decide(system, first[:5].to_csv(index=False))
    decided = decide(system, first.to_csv(index=False))
    checked, reopened, contradicted = [each for each in decided.decisions[5:] if each.by == "s1"][:3]
    other = next(label for label in system.questions[0].answer.options if label != contradicted.answer)
    for claim in workspace.reviews.claim("Ann", 100):
        if claim.decision_id == reopened.id:
            workspace.reviews.answer(claim, reopened.answer)
    workspace.teamwork.reopen(reopened.id, by="Lead", why="a complaint")
    workspace.outcomes.attach(contradicted.id, other, by="Ann")
    rows = decided.frame().set_index("decision_id")
    assert list(rows.loc[[checked.id, reopened.id, contradicted.id], "final_answer"]) == [checked.answer, None, other]
    assert list(rows.loc[checked.id, ["waiting", "score"]]) == [True, checked["decision"].trust]
    workspace.archive("refunds", by="Lead")
    assert workspace.records.decision(reopened.id).final["decision"].answer is None
    workspace.unarchive("refunds", by="Lead")
    workspace.withdraw(decided.batch, by="Lead", why="the wrong file")
    assert decided.frame()[5:][["final_answer", "closed"]].to_numpy().tolist() == [[None, "withdrawn"]] * 25


def test_an_outcome_overrules_a_review(workspace, keyed):
    decision = keyed.ask({"id": 1, "text": "a"})
    workspace.reviews.answer(workspace.reviews.claim("Ann")[0], "pay")
    for truth, reviewer in (("refuse", None), ("pay", "Ann")):
        workspace.outcomes.attach(decision.id, truth, by="Bob")
        final = workspace.records.decision(decision.id).final["route"]
        assert (final.answer, final.reviewer) == (truth, reviewer)


def test_a_key_is_found_exactly_and_comes_first_in_a_text_search(workspace, keyed):
    wanted = keyed.ask({"id": "17", "text": "a"})
    others = keyed.ask_many({"id": f"17{number}", "text": "about 17"} for number in range(6))
    assert [record.id for record in workspace.records.search(sv.Query(key="17"))] == [wanted.id]
    assert workspace.records.search(sv.Query(key="17", by="s1")) == []
    query = sv.Query("17", kind="decision")
    page = workspace.records.search(query, limit=4)
    page += workspace.records.search(query, before=page[-1].seq, limit=4)
    assert [record.id for record in page] == [wanted.id, *(each.id for each in others[::-1])]


def test_a_file_in_memory_has_the_results_that_its_records_give(workspace, keyed):
    decided = decide(keyed, "id,text\n1,a\n2,b\n3,c\n3,changed\n2,b\n4,d\n")
    workspace.reviews.answer(workspace.reviews.claim("Ann")[0], "fraud", new_label=True, note="seen")
    workspace.outcomes.attach(decided.decisions[1].id, "fraud", by="Bob")
    workspace.rename("claims", "damages", by="Lead")
    workspace.teamwork.rename("damages", "fraud", "abuse", by="Lead")
    frame = decided.frame()
    assert list(frame["final_answer"]) == ["abuse", "abuse", None, None, "abuse", None]
    assert as_csv(frame, 20) == as_csv(workspace.records.export("damages", batch=decided.batch), 20)
