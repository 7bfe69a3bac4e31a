import json

import numpy as np
import pytest
from scipy.sparse import csr_array

import tswindex as tw


def histograms(rng, count):
    return (
        rng.integers(1, 4, (count, 30)) * (rng.random((count, 30)) < 0.2)
        + np.eye(30)[rng.integers(30, size=count)]
    )


def diagrams(rng, count):
    return [np.sort(rng.random((rng.integers(1, 6), 2)), axis=1) for _ in range(count)]


def histogram_index(rng, count=150, **options):
    index = tw.Index(tw.Histograms(rng.normal(size=(30, 3))), **options)
    index.insert(histograms(rng, count))
    return index


def matrix_ranks(exact, tsw):
    chosen = exact[np.arange(len(exact)), tsw.round(10).argmin(axis=1)]
    return 1 + (exact < chosen[:, None] * (1 - 1e-9)).sum(axis=1)


@pytest.mark.parametrize("order", [1, 2])
def test_ranks_and_recall_match_full_matrices_and_real_searches(rng, order):
    index, queries = histogram_index(rng, trees=tw.FarthestPointTrees(slices=1)), histograms(rng, 25)
    report = index.compare(csr_array(queries), k=3, order=order, slices=[])
    exact = index.pairwise(None, queries, distance="wasserstein", order=order).T
    assert report.ranks.tolist() == matrix_ranks(exact, index.pairwise(None, queries).T).tolist()
    assert report.ranks.max() > 4

    def recall(count):
        found = index.query_many(queries, 3, distance="wasserstein", order=order, candidates=count)
        return np.mean([np.isin(hits.ids, row.argsort()[:3]) for hits, row in zip(found, exact, strict=True)])

    assert report.recall == pytest.approx({count: recall(count) for count in (3, 9, 30, 90, 150)})
    assert recall(report.candidates - 1) < 0.99 <= recall(report.candidates)
    assert (report.refits, report.refit_helps, report.efforts) == ([], None, {})


def test_sampled_queries_are_left_out_of_their_own_results(rng):
    index = histogram_index(rng, 60, trees=tw.FarthestPointTrees(slices=1))
    exact, tsw = (
        index.pairwise(distance=name) + np.diag(np.full(60, np.inf)) for name in ("wasserstein", "tsw")
    )
    report = index.compare(sample=1000, slices=[])
    assert sorted(report.ranks) == sorted(matrix_ranks(exact, tsw))
    assert max(report.recall) == 59


def test_ties_share_the_best_rank_and_any_tied_item_counts():
    index = tw.Index(tw.Histograms([-1, 0, 1, 9]))
    index.insert([[1, 0, 0, 0], [0, 0, 1, 0]] * 20 + [[0, 0, 0, 1]])
    report = index.compare([[0, 1, 0, 0]], k=5)
    assert (report.ranks.tolist(), report.recall[5], report.candidates) == ([1], 1, 5)


def test_trees_grown_on_a_poor_sample_call_for_a_refit(rng):
    index = tw.Index(tw.Diagrams(), trees=tw.Chains(slices=4)).fit([np.array([[50.0, 51.0]])])
    index.insert(diagrams(rng, 200))
    before = index.query(index[0]).distances
    steps = []
    report = index.compare(sample=30, progress=lambda each, name: steps.append(name) or each)
    assert report.refit_helps
    assert [trial.trees for trial in report.refits] == [repr(tw.Chains(slices=n)) for n in (1, 4, 8)]
    assert report.refits[0].recall[10] < report.refits[2].recall[10]
    assert index.query(index[0]).distances.tolist() == before.tolist()
    assert "Ranks" in steps
    index.refit()
    assert index.compare(sample=30, slices=[4]).refit_helps is False


def test_a_query_with_no_finite_neighbour_is_not_counted(rng):
    index, lonely = tw.Index(tw.Diagrams()), np.array([[0, np.inf]])
    index.insert(diagrams(rng, 20))
    assert len(index.compare([lonely, *diagrams(rng, 2)], slices=[]).ranks) == 2
    with pytest.raises(ValueError, match="none of the 1 queries"):
        index.compare([lonely])


def test_on_a_given_tree_tsw_is_exact(rng):
    index = tw.Index(tw.Phylogeny("((A:1,B:2):3,C:4);"))
    index.insert([dict(zip("ABC", row, strict=True)) for row in rng.random((30, 3))])
    report = index.compare(sample=10)
    assert (report.ranks.max(), report.recall[10], report.refit_helps) == (1, 1, False)
    with pytest.raises(ValueError, match="slices does not apply"):
        index.compare(slices=[2])


def test_an_approximate_back_end_reports_recall_by_effort(rng):
    items, reports = diagrams(rng, 3000), []
    for backend in ("faiss-ivf", "auto"):
        index = tw.Index(tw.Diagrams(), backend=backend)
        index.insert(items)
        reports.append(index.compare(sample=15, slices=[], candidates=[10, 50]))
    efforts = reports[0].efforts
    assert 0.3 < efforts[0.5].recall <= efforts[8].recall <= 1
    assert reports[0].recall == reports[1].recall
    assert "Effort" in reports[0].table()


@pytest.mark.parametrize(("order", "name"), [(1, "order 1 (the TSW paper's"), (2, "order 2 (the usual W₂")])
def test_every_output_names_the_distance(rng, order, name):
    from matplotlib.figure import Figure

    report = histogram_index(rng, 40).compare(sample=5, order=order, candidates=[10])
    assert name in report.table()
    plain = report.to_dict()
    assert json.loads(json.dumps(plain, allow_nan=False)) == plain
    assert name in plain["distance"]
    for show in ("ranks", "recall"):
        axes = report.plot(Figure().subplots(), show=show)
        assert name in axes.get_title().replace("\n", " ")
        assert len(axes.lines) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k is 0"),
        ({"order": 0.5}, "order is 0.5"),
        ({"sample": -1}, "sample is -1"),
        ({"candidates": [5]}, "candidates is 5"),
        ({"slices": [0]}, "slices is 0"),
        ({"queries": []}, "none of the 0 queries"),
        ({"queries": [np.ones(30), np.zeros(30)]}, "item 1: "),
    ],
)
def test_bad_options_are_named(rng, options, message):
    with pytest.raises(ValueError, match=message):
        histogram_index(rng, 5).compare(**options)


def test_an_index_of_one_item_cannot_be_sampled(rng):
    with pytest.raises(ValueError, match="has 1 items"):
        histogram_index(rng, 1).compare()
