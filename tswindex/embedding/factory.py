"""Which embedding serves a family of trees on a domain.

Domain                  Chains              A forest
Coordinates             ChainEmbedding      CloudEmbedding
Coordinates, signed     ChainEmbedding      SignedEmbedding
ClosedVocabulary        LocatedEmbedding    VocabularyEmbedding
OpenVocabulary          refused             VocabularyEmbedding
"""

import numpy as np

from ..base.diagram_layout import LAYERS
from ..domains import ClosedVocabulary, Coordinates, Domain, VocabularyDomain
from ..measures import Measures
from ..storage import Parts
from ..trees.chains import Chains
from ..trees.family import Family
from ..trees.given import GivenTree
from .chain_growth import cloud_chains, diagram_chains
from .chains import ChainEmbedding
from .embedding import Embedding
from .located import LocatedEmbedding
from .points import CloudEmbedding, SignedEmbedding
from .vocabulary import VocabularyEmbedding


def grow(family: Family, domain: Domain, measures: Measures, rng: np.random.Generator) -> Embedding:
    """Grow trees on one or more `measures`. They cover all the stored rows of a vocabulary."""
    match domain, family:
        case VocabularyDomain() as rows, _ if not (rows.table().shape[1] or isinstance(family, GivenTree)):
            raise ValueError(
                f"trees is {family.name!r}, but the points of this space have no coordinates; "
                "it has its own tree"
            )
        case ClosedVocabulary() as rows, Chains() as chains:
            return LocatedEmbedding.grow(chains, rows.table(), measures, rng)
        case VocabularyDomain() as rows, _:
            return VocabularyEmbedding.grow(family, rows.table(), measures, rng)
        case Coordinates(signed=signed), Chains() as chains:
            return diagram_chains(chains, measures, rng) if signed else cloud_chains(chains, measures, rng)
        case Coordinates(signed=signed), _:
            return (SignedEmbedding if signed else CloudEmbedding).grow(family, measures, rng)
    raise TypeError(f"no trees can be grown on a {type(domain).__name__}")


def load(family: Family, domain: Domain, parts: Parts) -> Embedding:
    """The embedding that gave these `parts`. Unsound ones raise `ValueError`."""
    match domain, family:
        case ClosedVocabulary() as rows, Chains():
            return LocatedEmbedding.load(rows.table(), parts)
        case VocabularyDomain(size=size), _:
            return VocabularyEmbedding.load(family, size, parts)
        case Coordinates(signed=signed, dimension=axes), Chains():
            return ChainEmbedding(parts["chains"][0], axes, LAYERS if signed else 1)
        case Coordinates(signed=signed, dimension=axes), _:
            return (SignedEmbedding if signed else CloudEmbedding).load(family, parts, axes)
    raise TypeError(f"no trees can be loaded for a {type(domain).__name__}")
