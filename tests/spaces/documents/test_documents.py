import pickle
from collections import Counter

import numpy as np
import ot
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

import tswindex as tw
from tswindex.errors import ItemError

VECTORS = {"a": (3, 4), "b": (6, 8), "c": (0, 2), "z": (0, 0)}


def topical(rng, topics=40, size=15):
    """Vectors in clusters, and a way to draw documents that each keep to a few of the given topics."""
    vectors = rng.normal(size=(topics, 24)).repeat(size, axis=0) + 0.5 * rng.normal(size=(topics * size, 24))

    def draw(count, words=size):
        rows = rng.integers(topics, size=(count, 3)).repeat(2, axis=1) * size + rng.integers(
            words, size=(count, 6)
        )
        return [[f"w{row}" for row in document] for document in rows]

    return {f"w{row}": vector for row, vector in enumerate(vectors)}, draw


@pytest.mark.parametrize(
    ("first", "second", "normalize", "expected"),
    [
        ("a", "b", True, 0),
        ("a", "b", False, 5),
        ("a", "c", True, 0.632456),
        ("a", "c", False, 3.605551),
        ("ax", "c", True, 0.632456),
        ("az", "c", True, 0.632456),
        ("a", "z", False, 5),
        ("aaac", "ac", False, 0.901388),
    ],
)
def test_hand_computed_distances(first, second, normalize, expected, tmp_path):
    space = tw.Documents(VECTORS, normalize=normalize)
    assert space.wasserstein(list(first), list(second)) == pytest.approx(expected, abs=1e-6)
    index = tw.Index(space)
    index.insert([list(second)])
    index.save(tmp_path / "index")
    hits = tw.Index.load(tmp_path / "index").query(list(first), distance="wasserstein")
    assert hits.distances == pytest.approx([expected], abs=1e-6)
    assert list(hits.dropped) == [word for word in first if word in "xz"]


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (["x"], "none of its words has a vector.*'x'"),
        (["z"], "none of its words has a vector.*'z'"),
        ({"a": 0}, "none of its words .* a weight above 0"),
        ("The, of!", "it has no words, or only stop words"),
        ([], "it has no words"),
        (None, "it has no words"),
        (np.nan, "it has no words"),
        (3, "3 is not a string"),
        (b"c", "b'c' is not a string"),
        (["a", 3], "token 1 is 3"),
        ([["a"]], r"token 0 is \['a'\]"),
        ({"a": 1.5, "c": -0.5}, "the weight of 'c' is -0.5"),
        ({"a": np.nan}, "the weight of 'a' is nan"),
        ({"a": "1"}, "the weight of 'a' is '1'"),
    ],
)
def test_a_bad_item_is_named_and_nothing_is_inserted(item, message):
    index = tw.Index(tw.Documents(VECTORS))
    with pytest.raises(ItemError, match=f"item 'bad': {message}"):
        index.insert([["a"], item], ["good", "bad"])
    assert len(index) == 0


def test_skipped_items_and_dropped_words_stay_in_step():
    space = tw.Documents(VECTORS)
    batch = space.read([["x"], ["a", "y", "x", "y"], "", "c"], space.empty_domain(), skip_empty=True)
    assert (batch.skipped, batch.dropped, len(batch.measures)) == ([0, 2], [["y", "x"], []], 2)


def test_one_string_is_not_a_batch():
    for take in tw.Index(tw.Documents(VECTORS)).insert, tw.idf:
        with pytest.raises(TypeError, match="batch"):
            take("b c")
    with pytest.raises(TypeError, match="stop_words"):
        tw.Documents(VECTORS, stop_words="english")


def test_any_token_survives_a_save(tmp_path):
    words = ["", " ", 'a","b', "line\n", "\x00", "\udc80", "\ud83d\ude42", "🙂", "\\"]
    index = tw.Index(tw.Documents(dict(zip(words, np.eye(len(words)), strict=True))))
    index.insert([[word] for word in words])
    index.save(tmp_path / "index")
    loaded = tw.Index.load(tmp_path / "index")
    assert [loaded[name] for name in loaded.ids] == [{word: 1} for word in words]


def test_idf_is_scikit_learns_and_is_applied_once(rng, tmp_path):
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectors, draw = topical(rng, topics=4)
    corpus = [document * 70 for document in draw(20)]
    tfidf = TfidfVectorizer(analyzer=list, norm="l1").fit(corpus)
    index = tw.Index(tw.Documents(vectors, weights=tw.idf(iter(corpus))))
    index.save(tmp_path / "index")
    index = tw.Index.load(tmp_path / "index")
    index.insert(corpus)
    for name, row in enumerate(tfidf.transform(corpus).toarray()):
        expected = dict(zip(tfidf.get_feature_names_out()[row > 0], row[row > 0], strict=True))
        assert index[name] == pytest.approx(expected)
        assert index.query(index[name], k=1).distances.tolist() == [0]
    with pytest.raises(ValueError, match="the weight of 'w0' is -1"):
        tw.Documents(vectors, weights={"w0": -1})


def test_a_long_document_is_counted(rng):
    vectors, _ = topical(rng)
    words, index = rng.choice(list(vectors), 50_000), tw.Index(tw.Documents(vectors))
    index.insert([words])
    assert index[0] == {word: count / 50_000 for word, count in Counter(words).items()}


@pytest.mark.parametrize("normalize", [True, False])
def test_the_exact_distance_is_gensims(normalize, rng):
    from gensim.models import KeyedVectors

    vectors, draw = topical(rng, topics=5)
    keyed = KeyedVectors(24)
    keyed.add_vectors(list(vectors), np.array(list(vectors.values())))
    space = tw.Documents(keyed, normalize=normalize)
    for first, second in zip(draw(10), draw(10), strict=True):
        expected = keyed.wmdistance([*first, "unknown"], second, norm=normalize)
        assert space.wasserstein([*first, "unknown"], second) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("trees", ["height", "farthest-point"])
def test_tsw_is_the_mean_transport_cost_on_the_trees_also_for_new_words(trees, rng):
    vectors, draw = topical(rng, topics=6)
    family = {"height": tw.HeightTrees, "farthest-point": tw.FarthestPointTrees}[trees](slices=1)
    index, documents = tw.Index(tw.Documents(vectors), trees=family).fit(draw(30, words=8)), draw(8)
    index.insert(documents)
    state = index._state
    forest, words = state.embedding.forest, state.domain.lexicon.words
    attachments, leaves = forest.place(state.domain.table())
    parents, lengths = (
        np.append(forest.tree.parent, attachments)[1:],
        np.append(forest.tree.length, leaves)[1:],
    )
    size = len(parents) + 1
    edges = coo_array((lengths + 1e-300, (np.arange(1, size), parents)), (size, size))
    costs = shortest_path(edges, directed=False)[-len(words) :, -len(words) :].copy()
    masses = [np.array([document.count(word) / 6 for word in words]) for document in documents]
    hits = index.query(documents[0])
    assert hits.distances == pytest.approx([ot.emd2(masses[0], masses[name], costs) for name in hits.ids])


def test_how_an_index_is_filled_hardly_changes_its_recall(rng):
    vectors, draw = topical(rng)
    space, early, late, queries = tw.Documents(vectors), draw(300, words=6), draw(300), draw(150)
    at_once, one_by_one, drifted = tw.Index(space), tw.Index(space), tw.Index(space).fit(early)
    at_once.insert(early + late)
    drifted.insert(early + late)
    for document in early + late:
        one_by_one.insert([document])
    truth = at_once.query_many(queries, distance="wasserstein")

    def recall(index):
        pairs = zip(index.query_many(queries), truth, strict=True)
        return np.mean([len(set(found.ids) & set(true.ids)) / 10 for found, true in pairs])

    assert recall(at_once) > 0.6
    assert min(recall(one_by_one), recall(drifted)) > recall(at_once) - 0.03


def test_vocabularies_that_branch_do_not_see_each_others_words():
    space = tw.Documents(VECTORS)
    base = space.read([["a"]], space.empty_domain()).domain.kept()
    left, right = (space.read([[word]], base).domain.kept() for word in "bc")
    for domain, words in (base, "abc"), (left, "abc"), (right, "acb"):
        batch = pickle.loads(pickle.dumps(space.read([["a", "b", "c"]], domain)))
        assert "".join(space.labels(batch.measures.points, batch.domain)) == words
        assert len(batch.domain.extra) == 3 - domain.size
    assert right.table()[1].tolist() == [0, 1]
    assert left.table()[1] == pytest.approx([0.6, 0.8])


def test_a_query_of_stored_words_reads_no_vectors(rng, tmp_path):
    vectors, draw = topical(rng)
    index, documents = tw.Index(tw.Documents(vectors)), draw(50)
    index.insert(documents)
    index.save(tmp_path / "index")
    loaded = tw.Index.load(tmp_path / "index")
    assert loaded.query(" ".join(documents[3])).ids == index.query(documents[3]).ids
    for bundle in loaded.space.save()[1]["source"]:
        assert bundle._unverified == set(bundle)
