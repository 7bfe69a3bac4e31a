"""Choosing items, and fields of their metadata, on the command line."""

import json
import re
from argparse import Namespace
from typing import Any

from ..core.queries import selected
from ..core.records import Id
from ..core.request import parse_request
from ..core.where import Comparison, check_where
from ..index import Index, state_of
from .inputs import known_ids

_CONDITION = re.compile(r"([^<>=]+?)\s*(==?|!=|>=?|<=?)(?![<>=])\s*(.*)", re.DOTALL)
_OPERATORS = {"=": "$in", "==": "$in", "!=": "$nin", ">": "$gt", ">=": "$gte", "<": "$lt", "<=": "$lte"}


def filters_of(options: Namespace, index: Index) -> dict[str, Any]:
    """`--only` and `--where` as the options of a query. They are checked before anything is written."""
    only = known_ids(options.only, index, options.encoding) if options.only else None
    parts = [part for text in options.where if (part := _filter(text.strip()))]
    where = {"$and": parts} if parts else None
    if (parsed := parse_request(None, where=where).where) is not None:
        check_where(parsed, state_of(index))
    return {"only": only, "where": where}


def selected_ids(options: Namespace, index: Index) -> list[Id]:
    return selected(state_of(index), parse_request(None, **filters_of(options, index)))


def shown_fields(options: Namespace, index: Index) -> list[str]:
    """Those of `--show`, each of which some item must have."""
    for field in options.show:
        check_where(Comparison(field, "$eq", [], False), state_of(index))
    return options.show


def typed(text: str) -> Any:
    """What the text says as JSON, such as a number or true; or else the text itself."""
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


def _filter(text: str) -> dict[str, Any]:
    """A shell has no types, so `a=1` is met by the number 1 and by the string "1"."""
    if text.startswith("{"):
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"--where {text!r:.80} is not JSON: {error}") from None
    if not (condition := _CONDITION.fullmatch(text)):
        raise ValueError(f"--where {text!r:.80} is not like topic=cars or 'year>=2020', nor JSON")
    field, operator, value = condition[1], _OPERATORS[condition[2]], typed(condition[3])
    value = condition[3] if isinstance(value, list | dict) else value
    return {field: {operator: [value, condition[3]] if operator in ("$in", "$nin") else value}}
