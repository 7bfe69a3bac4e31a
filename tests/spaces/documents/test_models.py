import json

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save_file

import tswindex as tw

PIECES = ["<unk>", "▁", "▁haus", "▁katze", "n", "北", "▁cafe"]


@pytest.fixture
def folder(tmp_path, rng):
    """A model whose tokenizer marks the starts of words and ignores accents, with spare rows in its table."""
    marks = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    padding = {"direction": "Right", "pad_id": 4, "pad_type_id": 0, "pad_token": "n"}
    tokenizer = {
        "version": "1.0",
        "padding": {"strategy": {"Fixed": 8}, **padding},
        "added_tokens": [{"id": 0, "content": "<unk>", "special": True, **flags}],
        "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFD"}, {"type": "StripAccents"}]},
        "pre_tokenizer": marks,
        "decoder": marks,
        "model": {"type": "Unigram", "unk_id": 0, "vocab": [(piece, -1.0) for piece in PIECES]},
    }
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "tokenizer.json").write_text(json.dumps(tokenizer))
    table = rng.normal(size=(len(PIECES) + 2, 200)).astype(np.float16)
    save_file({"bert.embeddings.word_embeddings.weight": table}, tmp_path / "model" / "model.safetensors")
    return tmp_path / "model", table.astype(np.float32)


def test_words_are_spelt_by_the_models_tokenizer(folder):
    path, table = folder
    words = ["haus", "北", "katzen", "café", "cafe", "🙂", "😡", "\udc80"]
    found, vectors = tw.Documents(path, normalize=False).lookup(words)
    assert found == words
    assert np.array_equal(vectors[[0, 1, 4]], table[[2, 5, 6]])
    for vector, spelt in (vectors[2], table[3] + table[4] / 2**0.5), (vectors[3], table[6]):
        assert np.linalg.norm(vector - spelt) == pytest.approx(np.linalg.norm(spelt) / 4, rel=1e-4)
    assert abs(vectors[5] @ vectors[6]) < 0.3


def test_a_saved_index_has_the_tokenizer(folder, tmp_path):
    index = tw.Index(tw.Documents(str(folder[0]), language="german"))
    index.insert(["das Haus", "die Katze"])
    index.save(tmp_path / "index")
    for file in folder[0].iterdir():
        file.unlink()
    hits = tw.Index.load(tmp_path / "index").query("Katzen", distance="wasserstein")
    assert hits.ids == [1, 0]
    assert hits.distances.tolist() == index.query("Katzen", distance="wasserstein").distances.tolist()


def test_a_name_is_looked_up_and_a_missing_file_is_not(folder, monkeypatch):
    asked = []

    def cached(model, name, revision):
        asked.append(model)
        return str(folder[0] / name)

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", cached)
    assert tw.Documents("owner/model-v1.5").tokens("Haus") == ["haus"]
    for path in "owner/vectors.txt", "vectors", "a/b/c", str(folder[0] / "missing"):
        with pytest.raises(OSError, match=path.rpartition("/")[2]):
            tw.Documents(path)
    assert asked == ["owner/model-v1.5"] * 2


def test_a_folder_that_cannot_be_used_says_why(folder):
    path, table = folder
    for tensors, message in [
        ({"other": table}, "no table of token vectors"),
        ({"wte.weight": table[:3]}, "more tokens than the 3 vectors"),
        ({"wte.weight": table * np.nan}, "finite"),
    ]:
        save_file(tensors, path / "model.safetensors")
        with pytest.raises(ValueError, match=message):
            tw.Documents(path)
    (path / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(ValueError, match="damaged"):
        tw.Documents(path)
    (path / "tokenizer.json").unlink()
    with pytest.raises(FileNotFoundError, match=r"tokenizer\.json is missing"):
        tw.Documents(path)
