"""Measure TSW's neighbours against the exact ones."""

from argparse import ArgumentParser, Namespace

from ..options import add_index, add_layout, count, integers
from ..output import strict_json


def declare(parser: ArgumentParser) -> None:
    add_index(parser)
    add = parser.add_argument
    add("--queries", action="append", metavar="INPUT", help="the queries (default: a sample of the index)")
    add("--sample", type=count, default=100, metavar="N", help="the size of that sample (default: 100)")
    add("-k", type=count, default=10, help="the number of neighbours for recall (default: 10)")
    add("--order", type=float, action="append", metavar="P", help="an order to report (default: 1 and 2)")
    add("--candidates", type=integers, action="extend", metavar="N,N", help="default: k to 100 k")
    add("--plot", metavar="FILE", help="draw ranks and recall into a new .png, .svg or .pdf file")
    add("--output", choices=("table", "json"), default="table", help="default: table")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--slices", type=integers, action="extend", metavar="N,N", help="the numbers of trees to try")
    add("--no-refit", dest="slices", action="store_const", const=[], help="try no other trees")
    add_layout(parser)


def run(options: Namespace) -> None:
    from ...index import Index
    from ..catalogue import Catalogue
    from ..inputs import placing_faults
    from ..pictures import Picture
    from ..queries import QueryFiles

    picture = Picture(options.plot) if options.plot else None
    index = Index.load(options.index)
    records = list(QueryFiles(Catalogue(index, options.index), options))
    settings = {name: getattr(options, name) for name in ("k", "sample", "candidates", "slices")}
    reports = []
    for order in options.order or (1, 2):
        with placing_faults([record.where for record in records]):
            queries = [record.item for record in records] if options.queries else None
            reports.append(index.compare(queries, order=order, **settings))
        if options.output == "table":
            print("\n" * (len(reports) > 1) + reports[-1].table(), flush=True)
    if options.output == "json":
        print(strict_json([report.to_dict() for report in reports]))
    if picture:
        picture.of_reports(reports)
