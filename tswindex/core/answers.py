"""From a request and a user's questions to hits, by relaxed tree transport."""

from collections.abc import Callable
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from ..answering import explanation
from ..answering.collection import Collection
from ..answering.postings import build
from ..answering.ranking import Question, Statistics, ranked
from ..answering.trees import WordTrees
from ..base.progress import tracked
from ..base.threads import in_this_thread, off_main_thread, parallel_map, thread_count
from ..errors import ItemError
from ..hits import Hits, Match
from ..measures import Array, Measures
from . import postings
from .ingestion import Chunk, chunks, size_of, whole
from .queries import describe, scope
from .request import Request
from .state import State

T = TypeVar("T")

_QUESTIONS_A_TASK = 64


class Answerer:
    """What answering questions derives from one state. The first question makes it; the state keeps it."""

    def __init__(self, state: State) -> None:
        self.trees, self.layout = postings.word_trees(state), state.layout
        blocks = postings.blocks(state, self.trees)
        self.collection = Collection(blocks, np.concatenate([np.empty(0, bool), *self.layout.alive]))

    @classmethod
    def of(cls, state: State) -> "Answerer":
        answerer: Answerer | None = state.derived.get("answerer")
        return answerer or state.derived.setdefault("answerer", in_this_thread(cls, state))

    def allowed(self, state: State, request: Request) -> tuple[Array, int]:
        """Whether the document at each position may be a hit, and how many hits a question can have."""
        masks, k = scope(state, request)
        return self.collection.alive if masks is self.layout.alive or not k else np.concatenate(masks), k

    def statistics(self, question: Question) -> Statistics:
        collection = self.collection
        return Statistics(collection.frequencies(question.keys), collection.size, collection.mean_length)

    def hits(self, question: Question, allowed: Array, k: int, explain: bool) -> Hits:
        found, distances = ranked(self.collection, question, allowed, k)
        positions = found.tolist()
        ids, metadata = describe(self.layout, positions)
        hits = Hits(ids, distances, metadata, question.dropped)
        if explain:
            matches = self.matches(question, self.statistics(question), positions)
            hits.matches = explanation.completed(matches, distances)
        return hits

    def matches(self, question: Question, statistics: Statistics, positions: list[int]) -> list[list[Match]]:
        """For the document at each position, without what smoothing adds."""
        documents = [segment.measures.span(item, item + 1) for segment, item in self.layout.locate(positions)]
        return _matches(question, statistics, documents, self.trees)


def search(state: State, item: Any, request: Request, explain: bool) -> Hits:
    answerer = Answerer.of(state)
    question = in_this_thread(Question.read, item, answerer.trees)
    return answerer.hits(question, *answerer.allowed(state, request), explain)


def search_many(state: State, items: Any, request: Request, explain: bool) -> list[Hits]:
    answerer = Answerer.of(state)
    allowed, k = answerer.allowed(state, request)
    return for_each(state, items, lambda _, question: answerer.hits(question, allowed, k, explain))


def rank(
    state: State, item: Any, texts: Any, request: Request, explain: bool, as_stored: bool = False
) -> Hits:
    """As `search`, among `texts` that are not stored. Their ids are their positions.

    They have their own mean length, and count toward rarity, since to the index all the words of one long
    file may be equally rare. `as_stored` takes the index's statistics alone, so that distances compare with
    those of `search`.
    """
    answerer, space, vocabulary = Answerer.of(state), state.space, state.domain
    question = Question.read(item, answerer.trees)
    parts, ids = [space.read([], vocabulary).measures], []
    for chunk in chunks(space, texts):
        batch = in_this_thread(chunk.read, space, vocabulary, True)
        parts.append(batch.measures)
        ids += np.delete(np.arange(chunk.start, chunk.start + chunk.size), list(batch.skipped)).tolist()
        vocabulary = batch.domain
    trees, measures = postings.word_trees(state, vocabulary), Measures.join(parts)
    among = Collection(build(measures, trees), np.ones(len(ids), bool))
    statistics = answerer.statistics(question)
    if not as_stored:
        frequencies = statistics.frequencies + among.frequencies(question.keys)
        statistics = Statistics(frequencies, statistics.documents + among.size, among.mean_length)
    found, distances = ranked(among, question, among.alive, min(request.k or len(ids), len(ids)), statistics)
    hits = Hits([ids[position] for position in found], distances, [None] * len(found), question.dropped)
    if explain:
        documents = [measures.span(position, position + 1) for position in found]
        hits.matches = explanation.completed(_matches(question, statistics, documents, trees), distances)
    return hits


def for_each(state: State, items: Any, answer: Callable[[int, Question], T]) -> list[T]:
    """`answer` for the position and the `Question` of each of `items`, on threads."""
    trees, items = Answerer.of(state).trees, whole(state.space, items)
    size = max(1, min(_QUESTIONS_A_TASK, size_of(items) // (4 * thread_count(None))))

    def answer_one(position: int, item: Any) -> T:
        try:
            question = Question.read(item, trees)
        except ItemError as error:
            raise ItemError(position, error.reason) from None
        return answer(position, question)

    def answer_chunk(chunk: Chunk) -> list[T]:
        return [in_this_thread(answer_one, *numbered) for numbered in enumerate(chunk.items, chunk.start)]

    answers = parallel_map(answer_chunk, chunks(state.space, items, size))
    answers = tracked(answers, "Searching", "questions", size_of(items), len)
    return off_main_thread(list, chain.from_iterable(answers))


def _matches(
    question: Question, statistics: Statistics, documents: list[Measures], trees: WordTrees
) -> list[list[Match]]:
    return [in_this_thread(explanation.matches, question, statistics, own, trees) for own in documents]
