"""Copy tables from a benchmark's output into the manual, without the targets.

A page takes the tables whose title starts with TITLE between `<!-- from NAME: TITLE -->` and `<!-- end -->`.
"""

import re

BLOCK = re.compile(r"(?P<start><!-- from (?P<name>\w+): (?P<title>.+?) -->)(?s:.*?)(?P<end><!-- end -->)")
ASIDE = re.compile(r" \(target[^)]*\)")


def benchmarks_of(page):
    return [block["name"] for block in BLOCK.finditer(page)]


def tables(output):
    """Each Markdown table of `output`, as rows of cells, without its rule."""
    for text in re.findall(r"(?m)(?:^\|.*\n?)+", output):
        header, _, *rows = ([cell.strip() for cell in line[1:-1].split("|")] for line in text.splitlines())
        yield [header, *rows]


def without_targets(table):
    kept = [not cell.startswith("Target") for cell in table[0]]
    return [
        [ASIDE.sub("", cell) for cell, keep in zip(row, kept, strict=True) if keep]
        for row in table
        if not row[0].startswith("Target")
    ]


def markdown(table):
    header, *rows = ("| " + " | ".join(row) + " |" for row in table)
    return "\n".join([header, "|" + "---|" * len(table[0]), *rows])


def filled(page, name, output):
    """`page` with the tables that it takes from benchmark `name`. One that was skipped stays as it was."""

    def fill(block):
        found = [table for table in tables(output) if table[0][0].startswith(block["title"]) and table[1:]]
        if block["name"] != name or not found:
            return block[0]
        return "\n\n".join([block["start"], *(markdown(without_targets(t)) for t in found), block["end"]])

    return BLOCK.sub(fill, page)
