"""The choice of an encoder, safetensors, and long texts. A small English model stands in for the multilingual one."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import solvi_engine as sv
from solvi_engine.errors import EncoderError
from solvi_engine.heads import encoder, encoder_files, fit_head, load_head
from solvi_engine.heads.archive import pack, unpack
from solvi_engine.heads.encoder import get_encoder
from solvi_engine.progress import no_progress
from solvi_engine.tables.columns import Column

SMALL = "sentence-transformers/all-MiniLM-L6-v2"
TEXT = [Column("text", "text")]
ENGLISH = [(f"Where is my {thing} number {n}?", thing) for thing in ("parcel", "invoice") for n in range(15)]
GERMAN = [(f"Ich habe meine Rechnung Nummer {n} leider noch nicht bekommen", "invoice") for n in range(5)]


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.delenv("SOLVI_ENCODER", raising=False)
    try:
        return get_encoder(name=SMALL)
    except EncoderError as error:
        pytest.skip(str(error))


@pytest.fixture
def folder(small, tmp_path):
    for name, path in encoder_files.find_files(small.name, no_progress)[1].items():
        (target := tmp_path / "model" / name).parent.mkdir(parents=True, exist_ok=True)
        target.symlink_to(path)
    return tmp_path / "model"


def test_safetensors_give_the_vectors_of_the_same_model_in_onnx(small):
    texts = ["Where is my card?", "", "Wo ist meine Karte? 我的卡在哪里", "a long story " * 70]
    assert np.abs(small.encode(texts) - get_encoder().encode(texts)).max() < 1e-4
    assert small.name.startswith(f"{SMALL}@")


def test_distilbert_with_a_dense_layer_gives_the_vectors_of_the_same_network_as_bert(small, folder):
    """The small model under DistilBERT's names, which has no token types, and with a last layer that mirrors it."""
    tensors = load_file(folder / "model.safetensors")
    tensors["embeddings.position_embeddings.weight"] += tensors.pop("embeddings.token_type_embeddings.weight")[0]
    names = {"encoder.": "transformer.", "self.query": "q_lin", "self.key": "k_lin", "self.value": "v_lin"}
    names |= {"attention.output.dense": "attention.out_lin", "attention.output.LayerNorm": "sa_layer_norm"}
    names |= {"intermediate.dense": "ffn.lin1", "output.dense": "ffn.lin2", "output.LayerNorm": "output_layer_norm"}
    for old, new in names.items():
        tensors = {name.replace(old, new): tensor for name, tensor in tensors.items()}
    settings = {
        "config.json": {"model_type": "distilbert", "activation": "gelu", "n_layers": 6, "n_heads": 12},
        "modules.json": [{"type": f"models.{kind}"} for kind in ("Transformer", "Pooling", "Dense")],
        "2_Dense/config.json": {"activation_function": "torch.nn.modules.activation.Tanh"},
    }
    (folder / "2_Dense").mkdir()
    for name in ("model.safetensors", *settings):
        (folder / name).unlink(missing_ok=True)
    for name, content in settings.items():
        (folder / name).write_text(json.dumps(content))
    save_file(tensors, folder / "model.safetensors")
    save_file({"linear.weight": -1e-3 * np.eye(small.width, dtype=np.float32)}, folder / "2_Dense/model.safetensors")
    texts = ["Where is my card?", "Wo ist meine Karte?"]
    assert np.abs(get_encoder(name=str(folder)).encode(texts) + small.encode(texts)).max() < 1e-4


def test_other_languages_among_the_examples_choose_the_multilingual_encoder(small, monkeypatch):
    monkeypatch.setitem(encoder._loaded, "multilingual", small)
    assert "the English encoder" in sv.build("topic", ENGLISH, max_error=0.1).explain()
    report = sv.build("topic", ENGLISH + GERMAN, max_error=0.1).explain()
    assert "are not in English" in report and SMALL in report
    assert "the English encoder" in sv.build("topic", ENGLISH + GERMAN, max_error=0.1, encoder="english").explain()


def test_the_chosen_encoder_stays_with_the_system(workspace, cli, folder, tmp_path):
    (tmp_path / "mail.csv").write_text("text,topic\n" + "".join(f"{text},{topic}\n" for text, topic in ENGLISH))
    built = cli("build", "mail.csv", "--label", "topic", "--name", "mail", "--max-error", "0.1", "--encoder", "model")
    assert str(folder) in built
    assert workspace.system("mail").ask({"text": "My package is late"}).verdicts["topic"].candidates[0][0] == "parcel"
    assert str(folder) in sv.build("topic", ENGLISH, name="mail", storage=workspace, seed=1).explain()
    assert workspace.replay().ok
    moved = shutil.move(folder, tmp_path / "moved")
    assert "no sentence encoder" in cli("status", "mail")
    assert "no sentence encoder" not in cli("status", "mail", env={"SOLVI_ENCODER": str(moved)})


def test_an_encoder_that_was_asked_for_is_never_replaced(workspace, folder):
    with pytest.raises(EncoderError, match="no sentence encoder “multilangual”"):
        sv.build("topic", ENGLISH, max_error=0.1, encoder="multilangual", storage=workspace)
    settings = json.loads((config := folder / "config.json").read_text()) | {"model_type": "mpnet"}
    config.unlink()
    config.write_text(json.dumps(settings))
    with pytest.raises(EncoderError, match="Export it as onnx"):
        workspace.label([text for text, _ in ENGLISH], name="job", max_error=0.1, encoder=folder)
    assert workspace.systems() == workspace.labellings() == []


def test_a_long_text_is_read_whole_but_not_by_a_head_of_the_first_release():
    filler = "We thank you for your letter. " * 110
    rows = [(f"{filler}{words}. {filler}",) for words in ("My dog barks", "My car is broken")]
    head = fit_head(TEXT, rows, [0, 1], 2, units=[0, 1], seed=0)
    meaning = head.text.references.meaning
    assert list(head.predict(rows).text_scores.argmax(axis=1)) == [0, 1] and not np.array_equal(*meaning)
    data = unpack(head.dump())
    del data["text"]["references"]["whole"], data["text"]["references"]["encoder_name"]
    assert np.allclose(*load_head(pack(data)).predict(rows).text_scores, atol=1e-6)
