import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save_file

import tswindex as tw
from tswindex.spaces.documents import wordpiece as pieces

PIECES = ["[UNK]", "play", "cafe", "e", "##ing", "##s", "##1", "##6", "##0"]


def offline(*args, **options):
    raise ConnectionError


@pytest.fixture
def small_model(monkeypatch, tmp_path, rng):
    """The default source, with a made-up table in its cache and no network."""
    table = rng.normal(size=(len(PIECES), 300)).astype(np.float32)
    (tmp_path / "vocab.txt").write_text("\n".join(PIECES) + "\n")
    save_file({"embeddings.word_embeddings.weight": table}, tmp_path / "model.safetensors")
    monkeypatch.setattr(
        huggingface_hub, "try_to_load_from_cache", lambda _, name, revision: str(tmp_path / name)
    )
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    return table


def test_words_are_spelt_from_pieces(small_model):
    words = ["play", "playing", "Café", "e106", "e601", "ภาษา", "", "e" + "1" * 100]
    found, vectors = pieces.default_table().lookup(words, normalize=False)
    assert found == words
    assert np.array_equal(vectors[0], small_model[1])
    for vector, spelt in (vectors[1], small_model[1] + small_model[4] / 2**0.5), (vectors[2], small_model[2]):
        assert np.linalg.norm(vector - spelt) == pytest.approx(np.linalg.norm(spelt) / 4, rel=1e-4)
    units = pieces.default_table().lookup(words[::-1], normalize=True)[1][::-1]
    assert np.allclose(units, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), atol=1e-6)
    assert (units @ units.T - np.eye(len(words))).max() < 0.95


def test_a_saved_index_needs_no_model_and_a_new_one_says_what_to_do(small_model, monkeypatch, tmp_path):
    index = tw.Index(tw.Documents())
    index.insert(["playing", "cafe"])
    index.save(tmp_path / "index")
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    hits = tw.Index.load(tmp_path / "index").query("cafes 🙂")
    assert hits.distances.tolist() == index.query("cafes 🙂").distances.tolist()
    with pytest.raises(OSError, match=r"not cached.*give your own vectors"):
        tw.Documents()


def test_the_default_vectors_keep_different_words_apart(model):
    for pair in ("cannot log in", "can log out"), ("e10006", "e61000"), ("退款", "账户"), ("🙂", "😡"):
        assert model.wasserstein(*pair) > 0.3
        assert model.wasserstein(*(text.split() for text in pair)) > 0.3
    assert model.wasserstein("cat", "kitten") < model.wasserstein("cat", "law") - 0.3


@pytest.mark.parametrize(
    "name", ["word2vec_text.txt", "word2vec_binary.bin", "glove.txt", "fasttext_lee.vec"]
)
def test_files_give_gensims_distances(name, data):
    from gensim.models import KeyedVectors

    path = data / "formats" / name
    keyed = KeyedVectors.load_word2vec_format(
        path, binary=name.endswith(".bin"), no_header=name == "glove.txt"
    )
    first, second = keyed.index_to_key[:9], keyed.index_to_key[7:30]
    assert tw.Documents(path).wasserstein(first, second) == pytest.approx(keyed.wmdistance(first, second))


@pytest.mark.parametrize(
    ("vectors", "error", "message"),
    [
        ({}, ValueError, "empty"),
        ({"a": [1, 2], "b": [1]}, ValueError, "'b' .* 2 numbers"),
        ({"a": ["x"]}, ValueError, "'a' is <U1"),
        ({"a": [1, np.nan]}, ValueError, "'a' .* nan"),
        ({"a": [1e300]}, ValueError, "'a' .* at most"),
        ({1: [1]}, TypeError, "the key 1"),
        (np.eye(2), TypeError, "vectors is a ndarray"),
    ],
)
def test_bad_vectors_are_refused(vectors, error, message):
    with pytest.raises(error, match=message):
        tw.Documents(vectors)


@pytest.mark.parametrize("name", ["vocab.txt", "model.safetensors"])
def test_a_cached_model_that_was_cut_short_says_what_to_delete(small_model, tmp_path, name):
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-4])
    with pytest.raises(OSError, match=r"is damaged .*; delete"):
        tw.Documents()


def test_the_model_is_asked_for_at_one_revision(monkeypatch):
    asked = []
    monkeypatch.setattr(
        huggingface_hub, "try_to_load_from_cache", lambda *_, revision: asked.append(revision)
    )
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, revision: asked.append(revision))
    with pytest.raises(OSError, match="not cached"):
        tw.Documents()
    assert asked == [pieces.REVISION] * 2
