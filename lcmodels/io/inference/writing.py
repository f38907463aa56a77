"""Writing a mapping as TOML, with comments for whoever reviews it."""

import textwrap
from collections.abc import Iterable
from typing import Any

import msgspec
import tomlkit
from msgspec import structs
from tomlkit.items import Table

from lcmodels.io.inference.checks import Check
from lcmodels.io.inference.fields import assess_fields, find_unknown_status_words
from lcmodels.io.inference.proposal import Proposal
from lcmodels.io.inference.statuses import STATUS_LABELS
from lcmodels.loans.columns import get_column_label
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.lenders.mapping_file import get_format_version
from lcmodels.loans.units import UNIT_FACTORS

_COMMENTS = {
    "grades": "the safest first",
    "sub_grades": "the safest first",
    "rate_range": "annual rates that are accepted with no instalment to confirm them",
    "unsettled": "give each a column under [columns], or remove it from this list",
    "payment_fee": "a share of each payment: 0.01 is 1%",
    "free_payoff_months": "in which paying off early is free of that fee",
    "balance_fee": "a yearly rate on the balance",
    "default_lag": "months from the first missed payment until a default is known",
    "recovery_lag": "months from the last payment to the recovery",
    "roll_rates": "the chance of never paying again: grace, late, very_late",
}
_TABLE_KEYS = {"servicing", "columns", "statuses", "other_columns", "words"}


def to_toml(lender: Lender, proposal: Proposal | None = None, findings: Iterable[Check] = ()) -> str:
    """Return the text of lender's mapping file.

    Args:
        lender: The mapping.
        proposal: Supplies comments with sample values and each field's status. A saved mapping has none of those.
        findings: Written as comments at the top.
    """

    def format_examples(column_name: str) -> str:
        column = proposal.tape.columns.get(column_name) if proposal else None
        return (" | ".join(column.examples) or "empty") if column else ""

    document = tomlkit.document()
    _add_comment(document, "How to read this lender's files. Check it, correct it, and give it with them.")
    for check in findings:
        _add_comment(document, check.remark)
    document.add(tomlkit.nl()).add("format", get_format_version(lender))
    default = Lender("", lender.servicing)
    for key, value in structs.asdict(lender).items():
        if key in ("name", "grades", "sub_grades") or (key not in _TABLE_KEYS and value != getattr(default, key)):
            _add_entry(document, key, value, _COMMENTS.get(key, ""))
    if proposal and lender.currency == default.currency:
        _add_comment(document, f'Amounts are taken to be in {default.currency}. If not, add a line currency = "EUR".')

    table = _add_table(document, "servicing", "A tape does not state its fee, so a proposal has LendingClub's.")
    for key, value in structs.asdict(lender.servicing).items():
        _add_entry(table, key, value, _COMMENTS.get(key, ""))

    table = _add_table(document, "columns", f"Our name for a column = the file's. Units: {', '.join(UNIT_FACTORS)}.")
    assessments = assess_fields(proposal, lender) if proposal else {}
    for name in dict.fromkeys([*assessments, *lender.columns]):
        _add_comment(table, f"{get_column_label(name)}. {assessments.get(name, '')}".removesuffix(". "))
        if name in lender.columns:
            _add_entry(table, name, lender.columns[name], format_examples(lender.get_column_name(name)))
        else:
            _add_comment(table, f'{name} = ""')

    table = _add_table(document, "statuses", "Every word in the status column belongs in one list.")
    for word in find_unknown_status_words(lender, proposal) if proposal else ():
        _add_comment(table, f"In no list yet: {word}")
    for key, label in STATUS_LABELS.items():
        _add_entry(table, key, getattr(lender.statuses, key), label.lower())

    advice = 'To make a column a feature, write "number" or "category", but only if it was known at listing.'
    _add_table(document, "other_columns", advice)
    parts = [tomlkit.dumps(document)]
    for column_name, use in lender.other_columns.items():  # One document each: tomlkit's append takes linear time.
        _add_entry(entry := tomlkit.document(), column_name, use, format_examples(column_name))
        parts.append(tomlkit.dumps(entry))
    if lender.words:
        parts.append("\n" + tomlkit.dumps({"words": lender.words}))
    return "".join(parts)


def update_toml(text: str, previous: Lender, lender: Lender) -> str:
    """Return text, which describes previous, with lender's grades, statuses and words. Its comments are preserved."""
    document = tomlkit.parse(text)
    old, new = msgspec.to_builtins(previous), msgspec.to_builtins(lender)
    for key in ("grades", "sub_grades"):
        if new[key] != old[key]:
            document[key] = _to_inline(new[key])
    for key in ("statuses", "words"):
        for name, value in new[key].items():
            if value != old[key].get(name):
                document.setdefault(key, tomlkit.table())[name] = _to_inline(value)
    return tomlkit.dumps(document)


def _add_table(document: tomlkit.TOMLDocument, key: str, comment: str) -> Table:
    document.add(key, table := tomlkit.table())
    _add_comment(table, comment)
    return table


def _add_entry(table: Any, key: str, value: Any, comment: str) -> None:
    item = tomlkit.item(_to_inline(msgspec.to_builtins(value)))
    table.add(key, item)
    if comment:
        item.comment(f"# {_to_printable(comment)}")


def _to_inline(value: Any) -> Any:
    if isinstance(value, dict):
        (table := tomlkit.inline_table()).update({key: _to_inline(part) for key, part in value.items()})
        return table
    if isinstance(value, list | tuple):
        (array := tomlkit.array()).extend(map(_to_inline, value))
        return array
    return value


def _add_comment(table: Any, text: str) -> None:
    for line in textwrap.wrap(_to_printable(text), 116):
        table.add(tomlkit.comment(line))


def _to_printable(text: str) -> str:
    """Replace control characters, so that a file's text cannot end a comment and become a setting."""
    return "".join(character if character.isprintable() else " " for character in text)
