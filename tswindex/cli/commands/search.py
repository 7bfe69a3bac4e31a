"""Find the documents that answer a question, and the passage in each file."""

from argparse import ArgumentParser, Namespace
from itertools import chain

from ..options import add_answers, add_filters, add_index, add_layout


def declare(parser: ArgumentParser) -> None:
    add_index(parser)
    add = parser.add_argument
    add("words", nargs="*", metavar="WORD", help="the words of one question")
    add("--queries", action="append", default=[], metavar="INPUT", help="answer each question of an input")
    add_filters(add_answers(parser, "which word met which, and what it added"))
    add_layout(parser)


def run(options: Namespace) -> None:
    from ...index import Index
    from ..answering import answer_questions
    from ..catalogue import Catalogue
    from ..filters import filters_of
    from ..queries import QueryFiles, typed_queries

    if not (options.words or options.queries):
        raise ValueError("give a question, or a file of them with --queries")
    index = Index.load(options.index)
    if index.space.name != "documents":
        raise ValueError(
            f"search is for documents, and the space of {options.index} is {index.space.name}; use query"
        )
    catalogue = Catalogue(index, options.index)
    typed = typed_queries([" ".join(options.words)] if options.words else [], "documents")
    questions = chain(typed, QueryFiles(Catalogue(index, options.index), options))
    answer_questions(catalogue, questions, options, k=options.k or 10, **filters_of(options, index))
