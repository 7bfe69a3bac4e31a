"""What an index needs to know about one kind of item."""

import inspect
import itertools
import json
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..base.checks import as_float
from ..base.frames import is_frame, python_values
from ..base.threads import in_this_thread, interruptibly
from ..display.pictures import Style
from ..domains import Coordinates, Domain
from ..errors import ItemError, MissingVectorsWarning
from ..measures import Array, Measure, Measures
from ..plans import GivenPoint, Move, Plan
from ..storage import Parts
from ..transport.metric import Metric
from ..trees.family import Family


class Coverage(NamedTuple):
    """Of so many `words` that were read, so many had no vector, such as the `examples`."""

    words: int = 0
    missing: int = 0
    examples: tuple[str, ...] = ()

    def joined(self, other: "Coverage") -> "Coverage":
        examples = tuple(dict.fromkeys(self.examples + other.examples))[:3]
        return Coverage(self.words + other.words, self.missing + other.missing, examples)

    def warn(self, stacklevel: int) -> None:
        """If over a fifth are missing. Vectors that suit a text lack only a few names and numbers."""
        if self.missing > self.words / 5:
            share, examples = self.missing / self.words, ", ".join(f"{word!r:.40}" for word in self.examples)
            message = f"{share:.0%} of the words have no vector and were dropped, such as {examples}"
            warnings.warn(message, MissingVectorsWarning, stacklevel + 1)


@dataclass(slots=True)
class Batch:
    """Checked items."""

    measures: Measures
    domain: Domain
    """What the points of `measures` refer to."""
    skipped: Sequence[int] = ()
    """The positions of the empty items, which `measures` leaves out."""
    dropped: Sequence[Sequence[str]] | None = None
    """For each measure, the words that had no vector."""
    coverage: Coverage | None = None
    """Of all the items, the skipped ones too."""


class Space(ABC):
    """A kind of item. It is immutable, so one space serves many indexes.

    A space reads items, and names its ground metric and its default trees. The other methods suit points
    that are coordinates, and settings that are plain JSON values.
    """

    name: ClassVar[str]
    """What a saved index calls it."""

    style = Style("cloud")
    """How its items and plans are drawn."""

    @abstractmethod
    def read(self, items: Any, domain: Domain, skip_empty: bool = False) -> Batch:
        """Check a batch of items, or raise `ItemError`. `domain` may itself come from a `read`."""

    @abstractmethod
    def metric(self, domain: Domain) -> Metric:
        """The ground metric. It is asked for at each search, so it must be cheap to make."""

    @abstractmethod
    def default_trees(self, measures: Measures, domain: Domain) -> Family:
        """The best family for items like these."""

    def split(self, items: Any) -> Any:
        """A batch as something that has `shape` or `len`, and slices; or else as an iterator."""
        check_batch(items)
        items = python_values(items)
        return items if isinstance(items, list | tuple | np.ndarray) else iter(items)

    def item(self, measure: Measures, domain: Domain) -> Any:
        """A batch of one measure as an item that `read` takes."""
        return Measure(measure.points.copy(), measure.weights.copy())

    def labels(self, points: Array, domain: Domain) -> list[Any]:
        """What users call each of the `points` of a measure."""
        return list(map(tuple, points.tolist()))

    def given_points(self, item: Any, measure: Measures, domain: Domain) -> list[GivenPoint]:
        """The points of an `item` that was read as `measure`, each with its place in the item."""
        return numbered(self.labels(measure.points, domain), measure.weights.tolist())

    def possible_domains(self, domain: Domain) -> list[Domain]:
        """One for each way in which an index with this `domain` may come to be searched."""
        return [domain]

    def examples(self, count: int, size: int, domain: Domain, rng: np.random.Generator) -> list[Any]:
        """Made-up items of about `size` points, of every sort that takes a kernel of its own."""
        axes = domain.traits.get("dimension", 2)
        return [Measure(rng.normal(size=(size, axes)), rng.random(size)) for _ in range(count)]

    def arguments(self) -> dict[str, Any]:
        """What makes this space again, by the names in its constructor."""
        names = inspect.signature(type(self)).parameters
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    def with_arguments(self, **changes: Any) -> Self:
        """A space like this one but for some arguments of its constructor."""
        return type(self)(**(self.arguments() | changes))

    def widest(self, domain: Domain) -> Batch:
        """Items whose rows reach the last column that any can. Mostly all rows do, so none is needed."""
        return self.read([], domain)

    def save(self) -> tuple[dict[str, Any], Parts]:
        """The settings as plain JSON values, and the arrays. Bundles are the same objects at each call.

        By default a setting is an argument of the constructor, kept in an attribute of the same name.
        """
        return {name: self._setting(name) for name in inspect.signature(type(self)).parameters}, {}

    @classmethod
    def load(cls, settings: Mapping[str, Any], parts: Parts) -> Self:
        """The space that gave these. Unsound ones raise `ValueError`, as in `load_domain`."""
        return cls(**settings)

    def load_domain(self, traits: Mapping[str, Any], parts: Parts) -> Domain:
        """The domain that gave these; that of an empty index if both are empty."""
        return Coordinates(**traits)

    def empty_domain(self) -> Domain:
        return self.load_domain({}, {})

    def wasserstein(self, a: Any, b: Any, *, order: float = 1) -> float:
        """The exact distance W_p(a, b) = (min over plans of Σ mass · distance^p)^(1/p), for p = `order`.

        Diagrams also take inf, for the bottleneck distance: the least that the longest move can be.
        """
        first, second, domain = self._pair(a, b)
        metric, order = self.metric(domain), checked_order(order)
        return interruptibly(metric.work(first, second), metric.distance, first, second, order)

    def explain(self, a: Any, b: Any, *, order: float = 1) -> Plan:
        """An optimal plan from `a` to `b`, the costliest move first. The diagonal is called None."""
        a, b = (list(item) if isinstance(item, Iterator) else item for item in (a, b))  # each is read twice
        first, second, domain = self._pair(a, b)
        pairs = len(first.weights) * len(second.weights)
        plan = interruptibly(pairs, self.metric(domain).plan, first, second, checked_order(order))
        sources, targets = ([*self.labels(side.points, domain), None] for side in (first, second))
        costs = plan.lengths if order == np.inf else plan.masses * plan.lengths**order
        moves = [
            Move(sources[plan.sources[i]], targets[plan.targets[i]], float(plan.masses[i]), float(costs[i]))
            for i in np.argsort(-costs, kind="stable")
        ]
        given = self.given_points(a, first, domain), self.given_points(b, second, domain)
        return Plan(moves, self.style, given, is_bottleneck=order == np.inf)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def _setting(self, name: str) -> Any:
        if not hasattr(self, name):
            raise TypeError(f"to be saved, {type(self).__name__} must keep its argument in self.{name}")
        value = getattr(self, name)
        with suppress(TypeError, ValueError):
            if json.loads(json.dumps(value)) == value:
                return value
        raise TypeError(f"{type(self).__name__}.{name} is {value!r:.80}, which JSON would not give back")

    def _pair(self, a: Any, b: Any) -> tuple[Measures, Measures, Domain]:
        try:
            batch = in_this_thread(self.read, [a, b], self.empty_domain())
        except ItemError as error:
            raise ItemError(error.position, error.reason, "ab"[error.position]) from None
        return batch.measures.span(0, 1), batch.measures.span(1, 2), batch.domain


def numbered(labels: Iterable[Any], weights: Sequence[float] = ()) -> list[GivenPoint]:
    """Points at the positions 0, 1, 2, …, which without `weights` are equally heavy."""
    return list(map(GivenPoint, labels, itertools.count(), weights or itertools.repeat(1.0)))


def check_batch(items: Any) -> None:
    """Refuse what would iterate over letters, keys or the names of columns, or not at all."""
    if is_frame(items):
        raise TypeError(
            "a batch of items is expected, not a data frame; give the column that holds the items, "
            "or put the frame in a list if it is one item"
        )
    if isinstance(items, str | bytes | Mapping) or not np.iterable(items):
        raise TypeError(f"a batch of items is expected, not one {type(items).__name__}; put it in a list")


def checked_order(order: Any) -> float:
    is_number = isinstance(order, (int, float, Real)) and not isinstance(order, bool)
    if not is_number or not (1 <= as_float(order) < np.inf or order == np.inf):
        raise ValueError(f"order is {order!r}; it must be a finite number >= 1, or inf for diagrams")
    return float(order)
