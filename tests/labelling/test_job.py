"""A job from its start to a live system, and whatever may happen on the way."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from hashlib import sha256

import pandas as pd
import pytest
from labelling_team import ANSWERS, SCORES, answer_all, scored, start_scored, work_until, wrong_in

import solvi_engine as sv
from solvi_engine.errors import Conflict, InputError, NotFound, ReviewConflict
from solvi_workbench.data import refunds, tickets

WHO = {"by": "Lead", "why": "asked"}
on_both_stores = pytest.mark.parametrize("store_kind", ["sqlite", "postgres"])


def is_sound(workspace):
    return workspace.verify().ok and workspace.replay().ok


def test_from_raw_texts_to_a_live_system(workspace):
    rows = tickets.examples(700)
    truth = rows.pop("topic").tolist()
    job = workspace.label(rows.assign(n=range(700)), name="tickets", max_error=0.1, exclude=["n"], instructions="Ask.")
    groups = job.groups(5)
    assert sum(group.size for group in groups) == 700 and all(group.terms and group.examples for group in groups)
    assert job.advance() == job.status() and job.status().answers == {} and job.status().to_come is None
    assert job.result()["answer"].isna().all() and "typical cases" in job.status().words
    with pytest.raises(Conflict, match="not done"):
        job.go_live()

    given = work_until(workspace, job, truth)
    suggested = {claim.verdict.cause for claim, _ in given if claim.verdict.candidates}
    assert suggested == {"to_label"} and given[0][0].input.keys() == {*rows.columns, "n"}
    result, certificate = job.result(), job.certificate()
    assert result[rows.columns].to_numpy().tolist() == rows.to_numpy().tolist()
    assert (result["answered_by"] == "human").sum() == len(given) == certificate.by_people < 400
    assert wrong_in(job, truth) <= certificate.most_wrong <= 0.1 * certificate.by_machine
    labels = json.dumps(result["answer"].tolist(), separators=(",", ":"))
    assert sha256(labels.encode()).hexdigest() == certificate.labels_sha256
    assert sv.verify_receipt(job.signed(certificate), workspace.public_key()).ok

    system = job.go_live()
    assert "close to proved, and not strictly" in system.explain()
    assert job.go_live().version == system.version and job.status().system == "tickets"
    assert system.report.examples["fit"] >= 0.45 * certificate.by_people and system.report.examples["calibration"] >= 67
    assert workspace.teamwork.policy("tickets").guidelines == "Ask."
    decisions = system.ask_many(tickets.examples(200, first=5_000).drop(columns="topic"))
    assert sum(each.by == "s1" for each in decisions) > 50
    examples = len(system.examples().rows)
    workspace.erase(given[0][0].decision_id, **WHO)  # It reaches the file and the system's examples too.
    assert len(job.result()) == 699 and len(workspace.built("tickets").examples().rows) == examples - 1
    while not (relearned := workspace.relearn("tickets")).system:
        for claim in workspace.reviews.claim("Ann", 500):
            workspace.reviews.answer(claim, tickets.true_topic(claim.input["ticket_id"]))
    assert len(relearned.system.examples().rows) > examples and is_sound(workspace)


def test_a_table_is_learned_too(workspace):
    rows = refunds.examples(500)
    truth = rows.pop("decision").tolist()
    job = workspace.label(rows.assign(n=range(500)), name="refunds", answers=set(truth), max_risk=0.1, exclude=["n"])
    assert job.groups(3)
    work_until(workspace, job, truth)
    assert wrong_in(job, truth) <= 50 and job.certificate().by_machine > 200
    assert job.go_live("live refunds").name == "live refunds"


@on_both_stores
def test_two_servers_and_a_restart(workspace, workspace_location, tmp_path):
    job, truth = start_scored(workspace)
    with sv.Workspace(workspace_location) as other, ThreadPoolExecutor(2) as pool:
        jobs, asked = [job, other.labelling("file")], []
        while not any(status.done for status in list(pool.map(sv.LabellingJob.advance, jobs))):
            asked += [claim.input["n"] for claim, _ in answer_all(other, truth)]
    assert len(asked) == len(set(asked)) and job.certificate().attempts == 1
    result = job.result()
    kept = result["answered_by"] == "s1"
    assert kept.sum() > 150 and (result["answer"][kept] == result["said"][kept]).all()
    workspace.export_ledger(tmp_path / "all.jsonl")
    with sv.Workspace.restore(tmp_path / "all.jsonl", tmp_path / "copy") as copy:
        again = copy.labelling("file")
        assert again.advance().done and again.certificate() == job.certificate() and again.result().equals(result)
        assert is_sound(copy) and is_sound(workspace)
    workspace.teamwork.rename(job.queue, "a", "alpha", by="Lead")
    assert job.advance().done
    decision = job.go_live().ask({"said": "a", "sure": 0.999})
    assert (decision.answer or decision.candidates[0][0]) == "alpha"


def test_the_server_keeps_the_queue_stocked(workspace):
    (job, truth), stopping = start_scored(workspace, size=150, max_error=0.3), threading.Event()
    server = threading.Thread(target=workspace.keep_labelling, args=[stopping])
    server.start()
    try:
        for _ in range(3_000):
            if not answer_all(workspace, truth) and (job.status().done or stopping.wait(0.05)):
                break
    finally:
        stopping.set()
        server.join()
    assert job.status().done


def test_a_skipped_sample_case_holds_back_only_the_certificate(workspace):
    job, truth = start_scored(workspace)
    work_until(workspace, job, truth, "sampling")
    (skipped,) = workspace.reviews.claim("Ann", filter=sv.Filter(job.queue, cause="blind_sample"))
    assert not skipped.verdict.candidates and skipped.hidden == ("said", "sure")
    workspace.reviews.skip(skipped)
    while answer_all(workspace, truth):
        status = job.advance()
    assert (status.done, status.waiting, status.by_machine) == (False, 1, 0) and "1 skipped case" in status.words
    answer_all(workspace, truth, "Ben")
    assert job.advance().done


def test_answers_that_change_after_the_certificate(workspace):
    job, truth = start_scored(workspace)
    given = work_until(workspace, job, truth)
    first, kept = job.certificate(), job.result().query("answered_by == 's1'")["n"].tolist()
    sampled = [(claim, id) for claim, id in given if claim.verdict.cause == "blind_sample"]

    workspace.reviews.undo(sampled[0][1], reviewer="Ann")
    assert not job.advance().done and not job.status().by_machine and job.status().waiting
    with pytest.raises(Conflict):
        job.certificate()
    work_until(workspace, job, truth)
    assert job.certificate().id != first.id

    row = job.result().query("answered_by == 's1'")["n"].iloc[0]
    job.reopen(int(row) + 1, **WHO)
    assert not job.advance().done
    ((claim, _),) = answer_all(workspace, truth)
    assert "Lead sent it back" in claim.verdict.why and claim.input["n"] == row
    work_until(workspace, job, truth)

    for claim, _ in sampled:  # The sample turns out to refute the machine.
        workspace.teamwork.reopen(claim.decision_id, **WHO)
    work = dict.fromkeys(range(400), "d")
    answer_all(workspace, work, "Ben")
    assert not job.advance().done and job.result()["answer"][kept].isna().any()
    work_until(workspace, job, work)
    assert job.certificate().by_machine == 0 and is_sound(workspace)


@on_both_stores
def test_erasure(workspace):
    job, truth = start_scored(workspace)
    work_until(workspace, job, truth, "sampling")
    sampled = [claim.input["n"] for claim in workspace.reviews.peek(sv.Filter(cause="blind_sample"), 500)]
    workspace.erase_value(f"user{sampled[0]}@example.com", **WHO)
    work_until(workspace, job, truth)
    before, result = job.certificate(), job.result()
    assert before.sample_wrong == 1 + sum(result["said"][n] != truth[n] for n in sampled[1:])

    gone = [sampled[1], *result.query("answered_by == 's1'")["n"][:1]]
    for n in gone:
        workspace.erase_value(f"user{n}@example.com", **WHO)
    assert job.advance().done and job.certificate().sample_wrong == before.sample_wrong
    assert job.result()["n"].tolist() == [n for n in range(400) if n not in (sampled[0], *gone)]
    workspace.erase_value("Ann", **WHO)  # The rows are asked about again.
    assert not job.advance().done and is_sound(workspace)


def test_a_certificate_tells_corrections_of_sure_rows_from_those_of_unsure_ones(workspace):
    rows, truth = scored(600, risk=lambda sure: 0.9 * (sure < 0.65))
    job = workspace.label(rows, name="file", answers=ANSWERS, scores=SCORES, max_error=0.1)
    work_until(workspace, job, truth)
    certificate = job.certificate()
    (wrong, sure), (others, unsure) = (map(int, part) for part in re.findall(r"(\d+) of the (\d+)", certificate.words))
    assert (wrong + others, sure + unsure) == (certificate.sample_wrong, certificate.sample)
    assert wrong / sure <= certificate.level < others / unsure


def test_a_certificate_fails_if_anything_in_it_was_changed(workspace):
    rows, truth = scored(200, risk=lambda sure: 0)
    job = workspace.label(rows, name="file", answers=ANSWERS, scores=SCORES, max_error=0.2, source="Quimby.csv")
    given = work_until(workspace, job, truth)
    text = job.signed(job.certificate())
    assert job.certificate().words in workspace.check_receipt(text)[1].notes
    whole = json.loads(text)
    stated = [name for name in whole if name != "receipt"]
    changed = [whole | {name: whole[name] + type(whole[name])(1)} for name in stated] + [whole | {"audited": 1}]
    changed += [{name: value for name, value in whole.items() if name != gone} for gone in stated]
    changed.append(whole | {"receipt": json.loads(workspace.receipt(given[0][1]))})
    for each in [*map(json.dumps, changed), text.replace("{", '{"most_wrong": 0,', 1)]:
        found = sv.verify_receipt(each)
        assert not found.ok and "certifies" not in " ".join(found.notes)

    workspace.erase_value("Quimby", **WHO)
    assert job.advance().done
    text = job.signed(job.certificate())
    assert "Quimby" not in text and sv.verify_receipt(text).ok


def test_answers_are_added_renamed_and_disputed(workspace):
    job = workspace.label([f"text {n}" for n in range(8)], name="few", answers=["old"], max_error=0.05)
    job.add_answer("named", by="Lead", definition="By the lead.")
    one, two, three = workspace.reviews.claim("Ann", 3)
    with pytest.raises(InputError, match="not one of the answers"):
        workspace.reviews.answer(one, "new")
    review = workspace.reviews.answer(one, "new", new_label=True)
    workspace.reviews.answer(two, "NEW")
    workspace.reviews.undo(review, reviewer="Ann")
    workspace.teamwork.rename(job.queue, "new", "old", by="Lead")
    assert job.status().answers == {"old": 1, "named": 0}
    with pytest.raises(InputError, match="now called"):
        job.add_answer("new")

    workspace.reviews.answer(three, "mine", new_label=True, second_opinion=True)
    workspace.reviews.release("Ann")
    workspace.reviews.answer(workspace.reviews.renew([replace(three, reviewer="Ben")])[0], "named")
    (disputed,) = workspace.reviews.claim("Lead", filter=sv.Filter(disagreed=True))
    workspace.reviews.answer(disputed, "mine")
    assert job.status().answers == {"old": 1, "named": 0, "mine": 1}

    (held,) = workspace.reviews.claim("Ann")
    job.archive(by="Lead")
    assert workspace.labellings() == workspace.reviews.other_queues() == workspace.reviews.claim("Ben") == []
    with pytest.raises(ReviewConflict, match="archived"):
        workspace.reviews.answer(held, "old")
    job.archive(by="Lead", archived=False)
    assert job.advance().waiting == 6 and is_sound(workspace)


def test_rows_that_the_other_model_left_blank_go_to_people(workspace):
    rows, truth = scored(200, risk=lambda sure: 0)
    rows.loc[:4, "said"] = None
    job = workspace.label(rows.rename(columns={"said": "answer"}), name="f", scores=sv.Scores("answer"), max_risk=0.2)
    work_until(workspace, job, truth)
    assert set(job.result()["answered_by"][:5]) == {"human"} and wrong_in(job, truth) == 0
    assert "answer (input)" in job.result() and job.certificate().by_machine


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"max_error": None}, "one promise"),
        ({"max_risk": 0.1}, "one promise"),
        ({"max_error": 5}, "promise"),
        ({"rows": "file.csv"}, "read_table"),
        ({"rows": pd.DataFrame()}, "no rows"),
        ({"answers": "ab"}, "as a list"),
        ({"answers": ["a", "A"]}, "twice"),
        ({"answers": ["x", "y"]}, "not one of the answers"),
        ({"exclude": ["onwer"]}, "owner"),
        ({"scores": sv.Scores("nothing")}, "no column"),
        ({"seed": -1}, "seed"),
        ({"name": " "}, "name"),
        ({"instructions": "x" * 20_000}, "instructions"),
    ],
)
def test_bad_input_stores_nothing(workspace, change, words):
    with pytest.raises(sv.SolviError, match=words):
        workspace.label(
            **{"rows": scored(30)[0], "name": "f", "scores": SCORES, "answers": ANSWERS, "max_error": 0.1} | change
        )
    assert workspace.records.count() == 1


def test_a_name_is_used_once(workspace):
    start_scored(workspace, size=30)
    with pytest.raises(Conflict, match="already"):
        start_scored(workspace, size=30)
    with pytest.raises(NotFound, match="Did you mean “file”"):
        workspace.labelling("fil")
