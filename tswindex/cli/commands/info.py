"""Describe an index."""

import os
from argparse import ArgumentParser, Namespace

from ..options import add_index
from ..output import strict_json, write_facts
from ..terminal import advise_refit


def declare(parser: ArgumentParser) -> None:
    add_index(parser)
    parser.add_argument("--output", choices=("table", "json"), default="table", help="default: table")


def run(options: Namespace) -> None:
    from ...index import Index
    from ..catalogue import Catalogue

    index = Index.load(options.index)
    facts = index.info()
    facts["bytes_on_disk"] = sum(file.stat().st_size for file in os.scandir(options.index))
    if folders := Catalogue(index, options.index).folders:
        facts["folders"] = [folder.path for folder in folders.values()]
    if options.output == "json":
        print(strict_json(facts))
    else:
        write_facts(facts)
    advise_refit(index, options.index)
