"""A text in a language that the examples lack goes to a person. All texts are synthetic."""

import random

import pandas as pd
import pytest

import solvi_engine as sv
from solvi_engine.heads import fit_head, load_head
from solvi_engine.heads.archive import pack, unpack
from solvi_engine.tables.columns import Column

THINGS = {"parcel": "Paket", "invoice": "Rechnung"}
ENGLISH = [(f"Please tell me where my {thing} number {n} is", thing) for thing in THINGS for n in range(100)]
GERMAN = [(f"Ich habe {word} Nummer {n} noch nicht bekommen", key) for key, word in THINGS.items() for n in range(20)]
STRAY = "Können Sie mir bitte sagen, wo mein parcel geblieben ist?"
KINDS = {
    "classes": ({"parcel": "parcel", "invoice": "invoice"}, {}),
    "tags": ({"parcel": ["late", "post"], "invoice": ["late", "money"]}, {}),
    "numbers": ({"parcel": 10, "invoice": 50}, {"tolerance": 5}),
}


def head_of(examples):
    rows, labels = [(text,) for text, _ in examples], [label == "parcel" for _, label in examples]
    return fit_head([Column("text", "text")], rows, labels, 2, units=range(len(rows)), seed=0, encoder="english")


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize("kind", KINDS)
def test_another_language_goes_to_a_person_with_the_way_out(workspace, kind):
    labels, options = KINDS[kind]
    examples = pd.DataFrame([{"text": text, "topic": labels[thing]} for text, thing in ENGLISH])
    sv.build("topic", examples, max_error=0.1, storage=workspace, name="mail", **options)
    own, other = workspace.system("mail").ask_many([{"text": ENGLISH[0][0]}, {"text": STRAY}])
    assert (own.by, other.by, other.verdicts["topic"].cause) == ("s1", "human", "uncovered")
    assert "German" in other.why and "multilingual encoder" in other.why and other.verdicts["topic"].candidates
    assert workspace.replay().ok


def test_only_the_language_of_the_writers_own_words_counts():
    texts = {
        "where is my parcel for Przemysław Szczęśniak, Straße Der Einheit?": "",
        "parcel https://example.de/sendung/verfolgung/übersicht": "",
        f"My package never arrived\n\nOn Mon, 4 Jan 2027 at 09:12, Bo <bo@example.com> wrote:\n> {STRAY}": "",
        "4711 ???": "",
        "": "",
        STRAY.upper(): "de",
        "Ich suche noch immer The House Of The Rising Sun": "de",
        "Je n'ai toujours pas reçu mon colis": "fr",
    }
    assert head_of(ENGLISH).predict([(text,) for text in texts]).other_languages.tolist() == list(texts.values())


def test_a_language_of_the_examples_is_taken_and_a_head_of_the_first_release_takes_any():
    rows = [(STRAY,), ("Je n'ai toujours pas reçu mon colis",)]
    head = head_of(ENGLISH + GERMAN)
    assert head.predict(rows).other_languages.tolist() == ["", "fr"]
    assert head_of(ENGLISH + GERMAN[:1]).predict(rows).other_languages.tolist() == ["de", "fr"]
    data = unpack(head.dump())
    del data["text"]["references"]["languages"]
    assert load_head(pack(data)).predict(rows).other_languages.tolist() == ["", ""]


@pytest.mark.only_on("sqlite")
def test_a_labelling_job_leaves_a_stray_language_to_people(workspace):
    strays = {f"{STRAY} {n}": "parcel" for n in range(4)}
    truth, reasons = dict(ENGLISH) | strays, {}
    texts = random.Random(0).sample(list(truth), len(truth))
    job = workspace.label(texts, name="mail", answers=list(THINGS), max_error=0.2)
    while not job.advance().done:
        for claim in workspace.reviews.claim("Ann", 100):
            reasons[claim.input["text"]] = claim.verdict.why
            workspace.reviews.answer(claim, truth[claim.input["text"]])
    result = job.result()
    by_machine = set(result.text[result.answered_by == "s1"])
    assert by_machine and by_machine.isdisjoint(strays)
    assert set() < {text for text, why in reasons.items() if "German" in why} <= strays.keys()
