"""A module for each subcommand, named in `NAMES`.

Its docstring is its summary. `declare(parser)` adds its options, and `run(options)` does the work. Every
module is imported before the arguments are read, so what is heavy is imported in `run`.
"""

NAMES = (
    "build",
    "add",
    "sync",
    "remove",
    "set_metadata",
    "compact",
    "search",
    "query",
    "duplicates",
    "matrix",
    "compare",
    "info",
    "warm_up",
    "demo",
)
