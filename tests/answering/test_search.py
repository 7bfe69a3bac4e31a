import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import forks
import made_up
import numpy as np
import prose
import pytest
from relaxed_oracle import Oracle

import tswindex as tw
from tswindex import storage
from tswindex.answering import packing, postings, ranking

CLOSE = 2e-7
"""The cosines of smoothing are float32."""


def filled(rng, count, **options):
    index, documents = tw.Index(prose.space(), **options), prose.documents(rng, count)
    return index, dict(zip(index.insert(documents), documents, strict=True))


def assert_formula(index, documents, questions, only=None):
    oracle = Oracle(index, documents)
    for question in questions:
        ids, distances = oracle.search(question, only)
        for k in 1, 10, 40, None:
            hits = index.search(question, k, only=only)
            assert hits.distances == pytest.approx(distances[:k], abs=CLOSE)
            assert hits.ids == ids[:k]


@pytest.mark.parametrize("trees", [None, "farthest-point", "single-linkage"])
def test_pruning_is_exact(trees, rng):
    index, documents = filled(rng, 700, trees=trees)
    assert_formula(index, documents, [*prose.questions(rng, 25), prose.words(rng, 150)])


def test_rarity_is_that_of_the_items_now_stored(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(postings, "BLOCK", 150)
    assert ranking.BLOCK == 2**16  # it was imported before, so its working arrays suit later tests too
    index, documents = filled(rng, 400)
    for count in 60, 9, 1:
        new = prose.documents(rng, count)
        documents |= dict(zip(index.insert(new), new, strict=True))
        gone = rng.choice(list(documents), 15, replace=False).tolist()
        index.delete(gone)
        documents = {name: words for name, words in documents.items() if name not in gone}
        assert_formula(index, documents, prose.questions(rng, 6))
    assert index.info()["segments"] > 2 and index.info()["deleted"]
    assert_formula(index, documents, prose.questions(rng, 6), only=set(list(documents)[::7]))
    index.save(tmp_path)
    index = tw.Index.load(tmp_path)
    for change in lambda: None, index.compact, index.refit:
        change()
        assert_formula(index, documents, prose.questions(rng, 4))


@pytest.mark.parametrize("allowed", [1, 6, 200])
def test_few_allowed_documents_are_looked_up(allowed, rng, monkeypatch):
    monkeypatch.setattr(postings, "BLOCK", 150)
    monkeypatch.setattr(ranking, "_FEW", 1)
    index, documents = filled(rng, 400)
    only = set(rng.choice(400, allowed, replace=False).tolist())
    assert_formula(index, documents, prose.questions(rng, 15), only=only)


def test_a_segment_of_more_than_one_block():
    index = tw.Index(prose.space(), backend="faiss-flat")
    index.insert([["bamb"]] * postings.BLOCK + [["bamb", "kork"], ["kork"]])
    assert index.search("kork", 2).ids == [postings.BLOCK + 1, postings.BLOCK]
    assert index.search("bamb", 3).ids == [0, 1, 2]


def test_a_batch_and_threads_give_the_same_hits(rng):
    index, _ = filled(rng, 300)
    questions = [*prose.questions(rng, 150), ""]
    expected = [pickle.loads(pickle.dumps(index)).search(question) for question in questions[:5]]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(index.search, questions))
    made_up.assert_same(found[:5], expected)
    made_up.assert_same(index.search_many(iter(questions), threads=3), found)


def test_matches_add_up_to_the_distance(rng):
    index, documents = filled(rng, 300)
    for question, hits in zip(
        asked := prose.questions(rng, 20), index.search_many(asked, explain=True), strict=True
    ):
        assert hits.matches[0][-1].word is not None  # nothing lifts the best hit
        for name, distance, matches in zip(hits.ids, hits.distances, hits.matches, strict=True):
            assert sum(match.added for match in matches) == pytest.approx(1 - distance, abs=1e-10)
            assert all(match.added > 0 and set(match.met) <= set(documents[name]) for match in matches)
            met = {match.word: match.met for match in matches}
            assert all(met[word][0] == word for word in question if word in documents[name])
    assert index.search("bamb").matches is None


def test_texts_that_are_not_stored_are_ranked_by_the_formula(rng):
    index, documents = filled(rng, 60)
    oracle, texts = Oracle(index, documents), prose.documents(rng, 50)
    for question in prose.questions(rng, 10):
        ids, distances = oracle.search(question, texts=texts)
        hits = index.rank(question, ["", *map(" ".join, texts)], None, explain=True)
        assert hits.ids == [position + 1 for position in ids]
        assert hits.distances == pytest.approx(distances, abs=CLOSE)
        assert [sum(match.added for match in own) for own in hits.matches] == pytest.approx(
            1 - hits.distances
        )
    assert index.rank("bamb", [""], explain=True).matches == []
    assert tw.Index(prose.space()).rank("bambing", ["kork", "bambs"]).ids == [1]
    assert len(index) == 60


def test_the_rare_word_picks_the_passage_of_the_only_document():
    passages = ["kork plult"] * 50 + ["bamb x1 x2 x3"]
    index = tw.Index(prose.space())
    index.insert([" ".join(passages)])
    assert index.rank("kork plult bamb", passages, 1).ids == [50]


def test_a_word_of_one_document_finds_it_however_long_it_is(rng):
    common = [word for word in prose.WORDS if word != "korking"]
    index = tw.Index(prose.space())
    index.insert([["kork"] * 9 + ["korks"], *[["korks", "x1"]] * 40, *[[word] for word in common]])
    index.insert([[*rng.choice(common[-200:], 10_000), "korking"]], ids=["long"])
    assert index.search("korking", 1).ids == ["long"]


def test_a_fact_in_a_long_document_beats_one_word_of_it_in_a_short_one(rng):
    index = tw.Index(prose.space())
    index.insert([rng.choice(prose.WORDS[-200:], 20) for _ in range(300)] + [["kork", *prose.WORDS[-19:]]])
    index.insert([[*rng.choice(prose.WORDS[-200:], 100_000), "kork", "plult", "stamb"]], ids=["book"])
    assert index.search("kork plult stamb", 1).ids == ["book"]


def test_word_weights_are_taken_out_again(rng):
    documents, factors = (
        prose.documents(rng, 100),
        dict(zip(prose.WORDS, rng.uniform(0.1, 9, 999), strict=False)),
    )
    index = tw.Index(prose.space(weights=factors))
    index.insert(documents)
    assert_formula(index, dict(enumerate(documents)), prose.questions(rng, 5))


def test_extreme_weights_give_finite_distances():
    index = tw.Index(prose.space())
    index.insert([{"bamb": 1e-300, "kork": 1}, {"bamb": 1e300, "kork": 1}, "plult"])
    for question in {"bamb": 1e308, "kork": 1e-308}, {"bamb": 1e-320, "plult": 0}:
        hits = index.search(question)
        assert hits.ids[:2] == [1, 0] and ((hits.distances > 0) & (hits.distances <= 1)).all()


def test_questions_that_nothing_answers():
    index = tw.Index(prose.space())
    assert index.search("bamb", explain=True).matches == []
    index.insert(["bamb", "kork"], metadata=["b", "k"])
    assert [len(index.search(question)) for question in ("", "the of", None, [], "unknown")] == [0] * 5
    assert index.search("bamb", only=[]).ids == []
    hits = index.search("What is bambed?")
    assert (hits.ids, hits.metadata, hits.dropped) == ([0], ["b"], ["bambed"])
    index.delete([0, 1])
    assert index.search("bamb").ids == []


def test_bad_input_is_named():
    index = tw.Index(prose.space())
    with pytest.raises(tw.ItemError, match="item 70: token 1 is 3"):
        index.search_many(["bamb"] * 70 + [["bamb", 3]])
    with pytest.raises(TypeError, match="batch"):
        index.search_many("bamb kork")
    with pytest.raises(ValueError, match="k is 0"):
        index.search("bamb", 0)
    with pytest.raises(TypeError, match="only Documents answer questions"):
        tw.Index(tw.Diagrams()).search([(0, 1)])


def test_an_index_of_format_1_answers_and_gains_postings(tmp_path):
    index = tw.Index.load(Path(__file__).parents[1] / "fixtures" / "format-1" / "documents")
    documents = {
        name: [
            word
            for word, weight in index[name].items()
            for _ in range(round(weight / min(index[name].values())))
        ]
        for name in index
    }
    question = next(iter(documents.values()))
    ids, distances = Oracle(index, documents).search(question)
    index.save(tmp_path)
    for hits in index.search(question, None), tw.Index.load(tmp_path).search(question, None):
        assert hits.ids == ids and hits.distances == pytest.approx(distances, abs=CLOSE)


def test_a_loaded_index_answers_without_reading_its_items_or_vectors(rng, tmp_path):
    index, documents = filled(rng, 100, spill=tmp_path)
    index.save(tmp_path / "index")
    loaded = tw.Index.load(tmp_path / "index")
    made_up.assert_same([loaded.search(documents[0])], [index.search(documents[0])])
    assert {"points", "weights"} <= loaded._state.layout.segments[0].items._unverified
    assert "vectors" in loaded.space.save()[1]["source"][0]._unverified


def test_the_keys_of_erased_words_leave_the_disk(tmp_path):
    def on_disk():
        saved = list(map(packing.unpacked, storage.load(tmp_path, {})[1]["postings"]))
        return [any(key in block.keys for block in saved) for key in keys]

    index = tw.Index(prose.space())
    index.insert(["bamb kork", "stultaxoning bamb", "kork"])
    index.save(tmp_path)
    index.search("stultaxoning")
    keys = index._state.derived["answerer"].trees.climbed(["stultaxoning"])[0][0, :3]
    assert on_disk() == [True] * 3
    index.delete([1])
    index.compact()
    index.save(tmp_path)
    assert on_disk() == [False] * 3


def test_postings_out_of_range_never_reach_a_kernel_unsafely(rng):
    """Each is refused, or gives some answer. In a forked process, since the fault would be a crash."""
    index, documents = filled(rng, 50)
    index.search(documents[0])
    (sound,) = index._state.layout.segments[0].postings

    def attempt():
        refused = 0
        for name, array in sound._asdict().items():
            changes = [array[:-1], array[::-1].copy(), array[:1], array * 0]
            for place, value in product(
                [0, array.size // 2, -1], [0, 51, np.iinfo(f"i{array.itemsize}").max]
            ):
                changes.append(array.copy())
                changes[-1].flat[place] = value
            for changed in changes:
                damaged = pickle.loads(pickle.dumps(index))
                bundle = storage.Bundle(packing.packed(sound._replace(**{name: changed})))
                damaged._state.layout.segments[0].packed_postings = [bundle]
                try:
                    damaged.search(prose.WORDS)
                except tw.StorageError:
                    refused += 1
        assert refused > 40

    assert forks.run(attempt) == 0


def test_much_text_without_vectors_is_told_of():
    index = tw.Index(prose.space())
    index.insert(["bamb kork plult stamb paris"])
    with pytest.warns(
        tw.MissingVectorsWarning, match="75% of the words .* such as 'tokyo', 'paris'$"
    ) as told:
        index.insert(["paris tokyo tokyo", "bamb"], on_empty="skip")
    assert [warning.filename for warning in told] == [__file__]


def test_related_words_meet(model):
    index = tw.Index(model)
    index.insert(
        ["Changing the oil of a motorcycle", "Hockey predictions for the season", "A recipe for apple pie"]
    )
    assert index.search("motorbike", explain=True).matches[0][0].met.count("motorcycle") == 1
    assert index.search("How do I change my oils?", 1).ids == [0]


@pytest.mark.parametrize(("name", "least"), [("cranfield", 0.41), ("xquad-en", 0.965), ("xquad-de", 0.94)])
def test_judged_collections(name, least, data, model):
    from benchmarks.questions import judged, ndcg

    texts, questions, relevant = judged(name)
    index = tw.Index(model)
    index.insert(texts)
    found = [hits.ids for hits in index.search_many(questions)]
    assert np.mean(list(map(ndcg, found, relevant))) > least
