"""The postings of each segment of documents. They are built when first searched or saved, and then kept."""

from functools import partial
from typing import cast

from .. import storage
from ..answering.packing import packed, unpacked
from ..answering.postings import Postings, build
from ..answering.trees import WordTrees
from ..base.threads import off_main_thread, parallel_map
from ..domains import Domain
from ..embedding.vocabulary import VocabularyEmbedding
from ..errors import reading
from ..spaces.documents.space import Documents
from ..spaces.documents.vocabulary import Vocabulary
from ..storage import Bundle
from ..storage.folder import PathLike
from .segment import Segment
from .segmenting import SPILLED
from .state import State


def word_trees(state: State, vocabulary: Domain | None = None) -> WordTrees:
    """`vocabulary` is that of the state, or one with further words that were read but are not stored."""
    if not isinstance(state.space, Documents):
        raise TypeError(
            f"only Documents answer questions, and this index holds {state.space.name}; use query()"
        )
    words, embedding = cast(Vocabulary, vocabulary or state.domain), state.embedding
    if isinstance(embedding, VocabularyEmbedding):
        return WordTrees(state.space, words, embedding.forest, embedding.placed.attachments)
    return WordTrees(state.space, words, None, None)


def blocks(state: State, trees: WordTrees) -> list[Postings]:
    """The postings of all segments, in order."""
    if lacking := [segment for segment in state.layout.segments if segment.postings is None]:
        off_main_thread(list, parallel_map(partial(_keep, trees), lacking))
    return [block for segment in state.layout.segments for block in segment.postings or ()]


def pack(state: State, spill: PathLike | None = None) -> None:
    """Give each segment of documents the saved form of its postings. With `spill`, that leaves memory."""

    def pack_one(segment: Segment) -> None:
        bundles = [Bundle(packed(block)) for block in segment.postings or build(segment.measures, trees)]
        if spill is not None:
            bundles = [storage.spill(spill, own) if own.nbytes >= SPILLED else own for own in bundles]
        segment.packed_postings = bundles

    lacking = [segment for segment in state.layout.segments if not segment.packed_postings]
    if lacking and isinstance(state.space, Documents):
        trees = word_trees(state)
        off_main_thread(list, parallel_map(pack_one, lacking))


def _keep(trees: WordTrees, segment: Segment) -> None:
    if not segment.packed_postings:
        segment.postings = build(segment.measures, trees)
        return
    with reading("the postings of a segment"):
        found = list(map(unpacked, segment.packed_postings))
        if sum(len(block.lengths) for block in found) != segment.count:
            raise ValueError(f"they are not of {segment.count} items")
    segment.postings = found
