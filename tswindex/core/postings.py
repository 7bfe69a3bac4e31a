"""The postings of each segment of documents. They are built when first searched or saved, and then kept."""

from typing import cast

from .. import storage
from ..answering.postings import Postings, build, checked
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


def complete(state: State, spill: PathLike | None = None) -> None:
    """Give postings to the segments of documents that lack them. With `spill`, they leave memory at once."""

    def give(segment: Segment) -> None:
        bundles = [Bundle(block._asdict()) for block in build(segment.measures, trees)]
        if spill is not None:
            bundles = [storage.spill(spill, own) if own.nbytes >= SPILLED else own for own in bundles]
        segment.postings = bundles

    lacking = [segment for segment in state.layout.segments if not segment.postings]
    if lacking and isinstance(state.space, Documents):
        trees = word_trees(state)
        off_main_thread(list, parallel_map(give, lacking))


def blocks_of(segment: Segment) -> list[Postings]:
    """The postings of a segment that has them, checked once."""
    if segment.checked_postings is None:
        with reading("the postings of a segment"):
            blocks = list(map(checked, segment.postings))
            if sum(len(block.lengths) for block in blocks) != segment.count:
                raise ValueError(f"they are not of {segment.count} items")
        segment.checked_postings = blocks
    return segment.checked_postings
