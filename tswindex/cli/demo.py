"""The demo subcommand: an index of docstrings, built in memory and asked a few questions."""

import sys
from argparse import Namespace

from ..index import Index
from ..spaces.documents.languages import stop_words
from ..spaces.documents.space import Documents
from ..spaces.documents.weights import idf
from .changing import insert_records
from .docstrings import docstring_records
from .searching import typed_queries, write_answers
from .terminal import say

_QUESTIONS = (
    "run a shell command and get its output",
    "break a long paragraph into lines",
    "number of processors in this computer",
    "make a temporary folder",
)
_FILLERS = "anything can everything few how in into many much on some something what when where whether"
"""Questions are full of these words. Docstrings are not, so IDF would give them the most weight."""


def demo(options: Namespace) -> None:
    records = list(docstring_records())
    weights = idf(record.item for record in records)
    index = Index(Documents(weights=weights, stop_words=[*stop_words("english"), *_FILLERS.split()]))
    insert_records(index, records)
    say(f"Indexed {len(index):,} docstrings of Python's standard library.")
    questions = typed_queries(options.texts or _QUESTIONS, "documents")
    write_answers(index, questions, options, k=options.k, distance="wasserstein" if options.exact else "tsw")
    if not options.texts:
        sys.stdout.flush()
        say("")
        say('Ask your own: tswindex demo "shuffle a list". Try --exact and --explain too.')
