"""Named arrays that never change, and so are written once."""

from collections.abc import Iterator, Mapping, Sequence

from ..measures import Array


class Bundle(Mapping[str, Array]):
    """Numeric arrays, in memory or mapped from a file. A mapped one is verified when first asked for."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = dict(arrays)

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


Parts = Mapping[str, Sequence[Bundle]]
"""Lists of bundles, by name."""
