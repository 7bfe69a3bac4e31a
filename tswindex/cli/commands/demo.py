"""Search the docstrings of Python's standard library."""

import sys
from argparse import ArgumentParser, Namespace

from ..options import add_answers
from ..terminal import say

_HITS = 5
_QUESTIONS = (
    "run a shell command and get its output",
    "wrap a long paragraph into lines",
    "how many CPUs does this machine have",
    "make a temporary folder",
)
_FILLERS = "anything can everything few how in into many much on some something what when where whether"
"""Questions are full of these words. Docstrings are not, so as rare words they would weigh the most."""


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("texts", nargs="*", metavar="QUESTION", help="what you want Python to do")
    add = add_answers(parser, "which word met which", _HITS)
    add("--exact", action="store_true", help="rank by the Word Mover's Distance, as query --exact does")


def run(options: Namespace) -> None:
    import tswindex as tw

    from ...spaces.documents.languages import stop_words
    from ..answering import answer_queries, answer_questions
    from ..catalogue import Catalogue
    from ..docstrings import docstring_records
    from ..inserting import Insertion
    from ..queries import typed_queries

    records = list(docstring_records())
    weights = tw.idf(record.item for record in records) if options.exact else None
    index = tw.Index(tw.Documents(weights=weights, stop_words=[*stop_words("english"), *_FILLERS.split()]))
    Insertion(index).run(records)
    say(f"Indexed {len(index):,} docstrings of Python's standard library.")
    questions, k = typed_queries(options.texts or _QUESTIONS, "documents"), options.k or _HITS
    if options.exact:
        answer_queries(index, questions, options, k=k, distance="wasserstein")
    else:
        answer_questions(Catalogue(index, "."), questions, options, k=k)
    if not options.texts:
        sys.stdout.flush()
        say("")
        say('Ask your own: tswindex demo "shuffle a list". Try --explain and --exact too.')
