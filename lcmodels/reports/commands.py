"""Command lines that reproduce a report."""

import json
import re
import shlex
from collections.abc import Iterable

from msgspec import structs

from lcmodels.formatting import format_exact
from lcmodels.loans.columns import Unit
from lcmodels.loans.dates import format_month
from lcmodels.portfolio.filters import Filter
from lcmodels.portfolio.scenarios import Stress

type Flag = tuple[str, object]  # The name without its dashes, and the value.


def format_command(name: str, files: Iterable[str], flags: Iterable[Flag]) -> str:
    """Return the shell-quoted command line of a subcommand. A flag whose value is None or False is omitted."""
    arguments = ["lcmodels", name, *(f"./{file}" if file.startswith("-") else file for file in files)]
    for flag, value in flags:
        if value is True:
            arguments.append(f"--{flag}")
        elif value is not None and value is not False:
            arguments.append(f"--{flag}={format_exact(value) if isinstance(value, float) else value}")
    return shlex.join(arguments)


def get_stress_flags(stress: Stress) -> list[Flag]:
    """Return the flags that select this scenario."""
    changed = {name: value for name, value in stress._asdict().items() if value != Stress._field_defaults[name]}
    return [("scenario", "recession") if name == "recession" else (name, value) for name, value in changed.items()]


def format_filter(loan_filter: Filter) -> str:
    """Return the --filter value that parses to loan_filter: the short syntax where it is exact, otherwise JSON."""
    return _format_short_syntax(loan_filter) or format_filter_json(loan_filter)


def format_filter_json(loan_filter: Filter) -> str:
    """Return the JSON form of --filter, which can express every filter."""
    fields = structs.asdict(loan_filter).items()
    return json.dumps({name: value for name, value in fields if value is not None and value is not False})


def _format_short_syntax(loan_filter: Filter) -> str | None:
    field, values, unit, bounds = loan_filter.field, loan_filter.values, loan_filter.unit, loan_filter.bounds
    if unit is None:
        return None
    comparison = "!=" if loan_filter.exclude else "="
    if values is not None:
        is_alphanumeric = values and all(re.fullmatch(r"\w+( \w+)*", value) for value in values)
        is_exact = is_alphanumeric and unit is Unit.CATEGORY and not loan_filter.strict
        return f"{field}{comparison}{','.join(values)}" if is_exact else None
    is_date = unit is Unit.DATE
    if not bounds or (is_date and not all(bound.is_integer() and 0 <= bound < 12 * 100 for bound in bounds)):
        return None
    format_bound = format_month if is_date else format_exact
    low, high = ("" if bound is None else format_bound(bound) for bound in (loan_filter.low, loan_filter.high))
    if not loan_filter.strict:
        return f"{field}{comparison}{low}..{high}"
    if loan_filter.exclude or len(bounds) == 2:
        return None
    return f"{field}>{low}" if low else f"{field}<{high}"
