"""Adding a later tape's status words and grades to a mapping, so that earlier tapes read as before."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import structs

from lcmodels.io.inference.corrections import set_status
from lcmodels.io.inference.statuses import get_status_keys
from lcmodels.loans.categories import normalize_keyword
from lcmodels.loans.lenders.lender import Lender, StatusWords
from lcmodels.loans.statuses import STATUSES

_ALIAS_BY_STATUS_KEY = dict(zip(StatusWords.__struct_fields__, [*STATUSES, "Cancelled"], strict=False))
_SUB_GRADE = re.compile(r"(\D+?)(\W?\d+)")  # such as B3


class NewGrade(NamedTuple):
    """A value to insert into `scale`: the lender's grades or, if is_suffix, the suffixes of its sub-grades."""

    value: str
    scale: tuple[str, ...]
    is_suffix: bool = False


def list_status_keys(lender: Lender) -> list[str]:
    """Return the keys of StatusWords that add_status_words accepts for lender."""
    return list(_ALIAS_BY_STATUS_KEY if _uses_only_aliases(lender) else StatusWords.__struct_fields__)


def add_status_words(lender: Lender, keys_by_word: Mapping[str, str]) -> Lender:
    """Return lender with each word given the meaning of its key in StatusWords."""
    if _uses_only_aliases(lender):  # Listing a word would disable the aliases, so each is replaced by an alias.
        replacements = {word: _ALIAS_BY_STATUS_KEY[key] for word, key in keys_by_word.items()}
        words = lender.words | {"loan_status": lender.words.get("loan_status", {}) | replacements}
        return structs.replace(lender, words=words)
    for word, key in keys_by_word.items():
        lender = set_status(lender, word, key)
    return lender


def find_new_grade(lender: Lender, field_name: str, word: str) -> NewGrade | None:
    """Return what the scale lacks to read word as field_name ("grade" or "sub_grade").

    Return None if the sub-grades are not a grade plus a suffix, since the others that word implies are then unknown.
    """
    if not lender.sub_grades:
        return NewGrade(word, lender.grades)
    suffixes = _get_suffixes(lender)
    if lender.sub_grades != _build_sub_grades(lender.grades, suffixes):
        return None
    if not (match := _SUB_GRADE.fullmatch(word)):
        return NewGrade(word, lender.grades) if field_name == "grade" else None
    if normalize_keyword(match[1]) not in map(normalize_keyword, lender.grades):
        return NewGrade(match[1], lender.grades)
    return NewGrade(match[2], suffixes, is_suffix=True)


def insert_grade(lender: Lender, grade: NewGrade, index: int) -> Lender:
    """Return lender with grade at index of its scale, where 0 is the safest, and with its sub-grades."""
    scale = (*grade.scale[:index], grade.value, *grade.scale[index:])
    grades, suffixes = (lender.grades, scale) if grade.is_suffix else (scale, _get_suffixes(lender))
    return structs.replace(lender, grades=grades, sub_grades=_build_sub_grades(grades, suffixes))


def _uses_only_aliases(lender: Lender) -> bool:
    return not (lender.usual_names or get_status_keys(lender))


def _get_suffixes(lender: Lender) -> tuple[str, ...]:
    return tuple(name.removeprefix(lender.grades[0]) for name in lender.sub_grades[: lender.sub_grades_per_grade])


def _build_sub_grades(grades: tuple[str, ...], suffixes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(grade + suffix for grade in grades for suffix in suffixes)
