from benchmarks import manual

OUTPUT = """
| Time a query | Target | Small |
|---|---|---|
| Peer (target 10x) | 10x | 3 ms (**12x**) |
| Target: recall |  | 0.75 |

| Other | Small |
|---|---|
| Build | 1 s |
"""


def page(table):
    return f"Before\n\n<!-- from documents: Time a -->\n\n{table}\n\n<!-- end -->\n\nAfter\n"


def test_a_page_takes_its_own_tables_without_the_targets():
    expected = page("| Time a query | Small |\n|---|---|\n| Peer | 3 ms (**12x**) |")
    assert manual.filled(page("old"), "documents", OUTPUT) == expected


def test_a_table_stays_if_its_benchmark_was_skipped_or_not_run():
    assert manual.filled(page("old"), "documents", "Skipped: no data") == page("old")
    assert manual.filled(page("old"), "diagrams", OUTPUT) == page("old")
