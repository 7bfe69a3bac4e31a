"""Calls that travel as plain bytes."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

from ..errors import require

Work = Callable[..., Any]


def sealed(work: Work) -> Work:
    """`work` as bytes, so that the scheduler need not take its many small arguments apart."""
    return partial(_unsealed, require("cloudpickle", "dask").dumps(work))


def _unsealed(work: bytes, *arguments: Any) -> Any:
    return pickle.loads(work)(*arguments)
