"""Finding the columns that hold an item, its id, its weights and its metadata."""

from collections.abc import Iterable, Sequence

from ..base.names import listed, name_key
from .errors import FormatError
from .records import Source, as_option


class Columns:
    """The `names` in the header at `where`, and the part that the settings of a `source` give each."""

    def __init__(self, names: Sequence[str], where: str, source: Source) -> None:
        self.names, self.where, self._source = names, where, source
        self._keys = [name_key(name) for name in names]

    def find(self, choices: Iterable[str]) -> int | None:
        """The position of the first of `choices` that is there. An exact spelling wins."""
        for choice in choices:
            found = [i for i, name in enumerate(self.names) if name == choice]
            found = found or [i for i, key in enumerate(self._keys) if key == name_key(choice)]
            if len(found) > 1:
                raise FormatError(self.where, f"{len(found)} columns are named {choice!r}")
            if found:
                return found[0]
        return None

    def require(self, choices: Sequence[str], setting: str, error: type[FormatError] = FormatError) -> int:
        """`find`, with an error that lists the names and the `setting` that chooses among them."""
        found = self.find(choices)
        if found is None:
            cause = f"no {choices[0]!r} among {listed(self.names)}; choose with {as_option(setting)}"
            raise error(self.where, cause)
        return found

    def chosen(self, error: type[FormatError] = FormatError) -> list[int]:
        """Those that the user chose for the item: now, or for earlier files if this one has them all."""
        if self._source.layout.columns:
            return [self.require([name], "columns", error) for name in self._source.layout.columns]
        found = [self.find([name]) for name in self._source.earlier.columns or ()]
        return [] if None in found else [column for column in found if column is not None]

    def id(self) -> int | None:
        return self._single("id_column", ["id"])

    def weight(self) -> int | None:
        return self._single("weight_column", ["weight", "weights"])

    def _single(self, setting: str, usual: list[str]) -> int | None:
        if given := getattr(self._source.layout, setting):
            return self.require([given], setting)
        earlier = getattr(self._source.earlier, setting)
        return self.find([earlier, *usual] if earlier else usual)

    def to_keep(self) -> list[int] | None:
        """Those that the user named as metadata, if any were."""
        names = self._source.layout.keep
        if names is None and (names := self._source.earlier.keep) is None:
            return None
        return [column for name in names if (column := self.find([name])) is not None]

    def check_keep(self) -> None:
        for name in self._source.layout.keep or ():
            self.require([name], "keep")

    def metadata(self, used: Iterable[int | None], unwanted: Iterable[int] = ()) -> list[int]:
        """Those that become metadata: by default, all with a name and no other use. The rest are noted."""
        taken, kept = set(used), self.to_keep()
        others = [column for column in range(len(self.names)) if column not in taken]
        if kept is None:
            kept = [column for column in others if self.names[column] and column not in unwanted]
        for name in (self.names[column] for column in kept):
            self.find([name])  # two of one name would be one field
        self.note("left out", [column for column in others if column not in kept])
        return kept

    def note(self, phrase: str, columns: Iterable[int | None]) -> None:
        """Record what became of some columns."""
        self._source.notes.add(phrase, (self.called(column) for column in columns if column is not None))

    def called(self, column: int) -> str:
        return self.names[column] or f"the unnamed column {column + 1}"
