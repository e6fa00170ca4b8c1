import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import pytest

from solvi_engine.errors import EncoderError
from solvi_engine.heads import TOLERANCE, fit_head, load_head, ridge
from solvi_engine.heads.archive import pack, unpack
from solvi_engine.heads.encoder import get_encoder
from solvi_engine.tables.columns import Column

TEXT = [Column("message", "text")]
LATIN, HAN = "abcdefghijklmnopqrstuvwxyz", "".join(map(chr, range(0x4E00, 0x4F00)))


@pytest.fixture(autouse=True)
def words_alone(monkeypatch):
    monkeypatch.setenv("SOLVI_ENCODER", "off")


@pytest.fixture
def encoder(monkeypatch, words_alone):
    monkeypatch.delenv("SOLVI_ENCODER")
    try:
        return get_encoder()
    except EncoderError as error:
        pytest.skip(str(error))


def fit(columns, rows, labels, classes):
    return fit_head(columns, rows, labels, classes, units=np.arange(len(rows)), seed=1)


def answers(head, rows):
    return head.predict(rows).probabilities.argmax(axis=1)


def messages(topics, seed, alphabet=LATIN, space=" "):
    """Invented words: three of the topic's own and three that every topic uses."""
    words = ["".join(word) for word in np.random.default_rng(0).choice(list(alphabet), (300, 5))]
    rng = np.random.default_rng(seed)
    picks = ([*rng.integers(8, size=3) + 8 * topic, *rng.integers(250, 300, size=3)] for topic in topics)
    return [(space.join(words[at] for at in rng.permutation(pick)),) for pick in picks]


@pytest.mark.parametrize("script", [(LATIN, " "), (HAN, "")], ids=["latin", "han"])
def test_topics_are_learnt_from_words_alone_and_that_is_noted(script):
    topics = np.arange(300) % 6
    head = fit(TEXT, messages(topics, 1, *script), topics, classes=8)
    rows = messages(topics, 2, *script)
    assert (answers(head, rows) == topics).mean() > 0.97
    assert (topics[head.predict(rows).neighbours[:, 0]] == topics).mean() > 0.85
    assert "words alone" in head.notes[0]
    assert head.weights(rows, topics) is None


@pytest.mark.parametrize("most_exact", [10_000, 200], ids=["exact", "landmarks"])
def test_new_topics_look_like_the_held_out_classes(monkeypatch, most_exact):
    monkeypatch.setattr(ridge, "MOST_EXACT", most_exact)
    monkeypatch.setattr(ridge, "LANDMARKS", 200)
    topics = np.arange(1_000) % 10
    head = fit(TEXT, messages(topics, 1), topics, classes=10)
    known, new = head.predict(messages(topics, 2)), head.predict(messages(topics + 10, 3))
    assert (known.probabilities.argmax(axis=1) == topics).mean() > 0.97
    assert known.familiarity.mean() > 0.9
    assert max(new.familiarity.mean(), head.strangers.familiarity.mean(), new.trust.mean()) < 0.2


def test_held_out_rows_expose_a_wrong_label_even_when_it_is_repeated():
    topics = np.arange(200) % 4
    rows, labels, units = messages(topics, 1), topics.copy(), np.arange(200)
    rows[4], labels[[0, 4]], units[4] = rows[0], 1, 0
    held = fit_head(TEXT, rows, labels, 4, units=units, seed=1).held_out
    doubt = held.confidence * (held.answers != np.asarray(labels)[held.positions])
    assert set(held.positions[np.argsort(-doubt)[:2]]) == {0, 4}


def test_a_small_class_gets_its_chance():
    topics = np.repeat([0, 1, 2, 3], [100, 100, 100, 8])
    assert (answers(fit(TEXT, messages(topics, 1), topics, 4), messages([3] * 100, 2)) == 3).mean() > 0.9


def test_text_and_columns_are_used_together():
    def tickets(seed):
        topics, amounts = np.arange(600) % 2, np.random.default_rng(seed).uniform(0, 200, 600)
        rows = [(None, *text, amount) for text, amount in zip(messages(topics, seed), amounts.tolist(), strict=True)]
        return rows, topics * (1 + (amounts > 100))

    head = fit([Column("empty", "text"), *TEXT, Column("amount", "number")], *tickets(1), classes=3)
    rows, labels = tickets(2)
    assert (answers(load_head(head.dump()), rows) == labels).mean() > 0.95
    weights = head.weights(rows, labels, head.predict(rows))
    assert np.array_equal(weights, head.weights(rows, labels))
    assert weights[labels == 2, 1:].mean(axis=0).min() > 0.5


def test_each_of_two_text_columns_is_used():
    def emails(seed):
        first, second = np.arange(400) % 2, np.arange(400) // 2 % 2
        rows = [a + b for a, b in zip(messages(first, seed), messages(second, seed + 9), strict=True)]
        return rows, 2 * first + second

    rows, labels = emails(2)
    assert (answers(fit([*TEXT, Column("body", "text")], *emails(1), classes=4), rows) == labels).mean() > 0.95


@pytest.mark.parametrize("texts", [["hello"], ["...", ",,"], ["same"] * 5, ["a", None, "b c", "😀"]])
def test_the_smallest_and_emptiest_examples_fit(texts):
    head = load_head(fit(TEXT, [(text,) for text in texts], np.arange(len(texts)) % 3, classes=3).dump())
    assert head.predict([("hello",), (None,)]).probabilities.sum(axis=1) == pytest.approx(1)
    assert head.predict([("",)]).neighbours.shape == (1, 3)
    assert head.predict([]).probabilities.shape == (0, 3)


def test_a_stored_head_holds_no_raw_text():
    topics = np.arange(60) % 3
    rows = messages(topics, 1)
    with zipfile.ZipFile(BytesIO(fit(TEXT, rows, topics, 3).dump())) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(word.encode() in content for (text,) in rows for word in text.split())


def test_with_the_encoder_meaning_counts_and_scores_replay(encoder):
    kinds = [["dog", "cat", "horse", "rabbit"], ["car", "truck", "bus", "van"], ["apple", "pear", "plum", "peach"]]
    frames = ["I saw a {}", "where is my {}", "that {} is mine", "a {} again", "look at the {}"]
    rows = [(frame.format(word),) for words in kinds for word in words for frame in frames]
    head = fit(TEXT, rows, np.repeat([0, 1, 2], 20), classes=3)
    asked = [("my puppy",), ("my vehicle",), ("my banana",), (None,), ("\ud800",), ("very long " * 50_000,)]
    whole = head.predict(asked)
    assert list(whole.probabilities.argmax(axis=1)[:3]) == [0, 1, 2]
    assert not head.notes
    stored = load_head(head.dump())
    assert np.array_equal(stored.predict(asked).trust, whole.trust)
    with ThreadPoolExecutor(3) as pool:
        singly = [scores.probabilities[0] for scores in pool.map(stored.predict, [[row] for row in asked])]
    assert np.abs(singly - whole.probabilities).max() < TOLERANCE


def test_a_head_refuses_a_missing_or_different_encoder(encoder, monkeypatch, tmp_path):
    head = fit(TEXT, [("yes please",), ("no thanks",)], [0, 1], classes=2)
    data = unpack(head.dump())
    data["text"]["references"]["encoder"] = "0" * 64
    with pytest.raises(EncoderError, match="another sentence encoder"):
        load_head(pack(data)).predict([("yes",)])
    for setting, message in (("off", "switched off"), (str(tmp_path), "does not hold")):
        monkeypatch.setenv("SOLVI_ENCODER", setting)
        with pytest.raises(EncoderError, match=message):
            head.predict([("yes",)])


def test_a_folder_with_a_broken_encoder_falls_back_to_words(monkeypatch, tmp_path):
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("broken")
    monkeypatch.setenv("SOLVI_ENCODER", str(tmp_path))
    assert "cannot be loaded" in fit(TEXT, [("yes",), ("no",)], [0, 1], classes=2).notes[0]


def test_offline_without_a_cached_encoder_the_error_says_what_to_do(tmp_path):
    offline = os.environ | {"SOLVI_ENCODER": "", "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    script = "from solvi_engine.heads.encoder import get_encoder; get_encoder()"
    result = subprocess.run([sys.executable, "-c", script], env=offline, capture_output=True, text=True)
    assert "set SOLVI_ENCODER to a folder" in result.stderr


def test_a_text_column_of_noise_counts_for_little():
    topics, noise = np.arange(300) % 5, np.random.default_rng(0).integers(5, size=300)
    rows = [(*a, *b, 1) for a, b in zip(messages(topics, 1), messages(noise, 2), strict=True)]
    head = fit([*TEXT, Column("footer", "text"), Column("constant", "number")], rows, topics, classes=5)
    message, footer, _ = head.weights(rows, topics).mean(axis=0)
    assert message > 10 * footer


@pytest.mark.parametrize("most_exact", [10_000, 200], ids=["exact", "landmarks"])
def test_a_stock_phrase_beside_a_telling_number_gives_no_familiarity(monkeypatch, most_exact):
    monkeypatch.setattr(ridge, "MOST_EXACT", most_exact)
    rows, labels = [("see attached", n) for n in range(600)], np.arange(600) // 200
    head = fit([*TEXT, Column("amount", "number")], rows, labels, classes=3)
    assert (answers(head, rows) == labels).mean() > 0.97
    assert head.strangers is None
    assert head.predict(rows).familiarity is None


def test_a_stored_head_keeps_its_trust_and_decides_without_scikit_learn():
    topics = np.arange(300) % 6
    head, rows = fit(TEXT, messages(topics, 1), topics, 6), messages([0], 2)
    script = f"""
import sys
from solvi_engine.heads import load_head
scores = load_head(sys.stdin.buffer.read()).predict({rows!r})
assert "sklearn" not in sys.modules
print(scores.trust[0], scores.familiarity[0])
"""
    printed, scores = subprocess.check_output([sys.executable, "-c", script], input=head.dump()), head.predict(rows)
    assert list(map(float, printed.split())) == pytest.approx([scores.trust[0], scores.familiarity[0]])
    assert {"trust_judge", "familiarity_judge"} <= set(unpack(head.dump()))  # The names of format 1.
