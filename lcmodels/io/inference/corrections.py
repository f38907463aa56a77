"""Edits to a mapping. Each returns a new Lender in which whatever depends on the edit is updated too."""

from collections.abc import Sequence

from msgspec import structs

from lcmodels.exceptions import InputError
from lcmodels.formatting import format_truncated_list
from lcmodels.io.inference.grades import propose_grades
from lcmodels.io.inference.statuses import build_status_words, get_status_keys, propose_statuses
from lcmodels.io.inference.tape import Tape
from lcmodels.io.inference.values import MAX_CATEGORY_COUNT, infer_unit
from lcmodels.loans.lenders.lender import ColumnSource, ColumnUse, Lender
from lcmodels.loans.units import UNSETTLED_UNIT, get_allowed_units


def set_column(lender: Lender, tape: Tape, name: str, column_name: str | None) -> Lender:
    """Map the field `name` to column_name, or to no column, which settles it. Any field with that column loses it."""
    column = tape.columns[column_name] if column_name else None
    if column and name in ("loan_status", "grade", "sub_grade") and len(column.value_counts) > MAX_CATEGORY_COUNT:
        raise InputError(f"{column_name} has over {MAX_CATEGORY_COUNT} distinct values. Choose another column.")
    columns = {key: source for key, source in lender.columns.items() if lender.get_column_name(key) != column_name}
    edited = structs.replace(lender, columns=columns, unsettled=tuple(key for key in lender.unsettled if key != name))
    edited = set_source(edited, name, ColumnSource(column.name, infer_unit(name, column)) if column else None)
    if edited.get_column_name("loan_status") != lender.get_column_name("loan_status"):
        edited = propose_statuses(edited, tape)
    if any(edited.get_column_name(key) != lender.get_column_name(key) for key in ("grade", "sub_grade")):
        edited = propose_grades(edited, tape)
    return list_unused_columns(edited, tape)


def set_source(lender: Lender, name: str, source: ColumnSource | None) -> Lender:
    """Set or remove the source of the field `name`, and change nothing else."""
    if source is None:
        return structs.replace(lender, columns={key: value for key, value in lender.columns.items() if key != name})
    entry = source.column_name if source == ColumnSource(source.column_name) else source
    return structs.replace(lender, columns=lender.columns | {name: entry})


def set_unit(lender: Lender, name: str, unit: str | None) -> Lender:
    """Set the unit of the field `name`. If that was unsettled, it also settles the other amounts that are."""
    sources = {key: lender.get_column_sources(key)[0] for key in lender.columns}
    is_shared = sources[name].unit == UNSETTLED_UNIT and "cents" in get_allowed_units(name)
    for key, source in sources.items():
        if key == name or (is_shared and source.unit == UNSETTLED_UNIT and "cents" in get_allowed_units(key)):
            lender = set_source(lender, key, structs.replace(source, unit=unit))
    return lender


def set_status(lender: Lender, word: str, status_key: str | None) -> Lender:
    """Move the status word to the list status_key of StatusWords, or to none."""
    keys = {other: key for other, key in get_status_keys(lender).items() if other.casefold() != word.casefold()}
    return structs.replace(lender, statuses=build_status_words(keys | {word: status_key} if status_key else keys))


def set_grade_order(lender: Lender, grades: Sequence[str]) -> Lender:
    """Reorder the grades, the safest first. Each grade's sub-grades move with it."""
    if missing_grades := [grade for grade in lender.grades if grade not in grades]:
        raise InputError(
            f"The order lacks {format_truncated_list(missing_grades)}. List every grade, with commas between."
        )
    if len(set(grades)) < len(grades) or (lender.sub_grades and len(grades) > len(lender.grades)):
        raise InputError(f"List each of {format_truncated_list(list(lender.grades), 12)} once, with commas between.")
    step = lender.sub_grades_per_grade
    starts = [step * lender.grades.index(grade) for grade in grades if step]
    sub_grades = tuple(sub_grade for start in starts for sub_grade in lender.sub_grades[start : start + step])
    return structs.replace(lender, grades=tuple(grades), sub_grades=sub_grades)


def set_custom_features(lender: Lender, tape: Tape, column_names: Sequence[str]) -> Lender:
    """Make column_names, and no other of lender.other_columns, features."""

    def get_use(column_name: str) -> ColumnUse:
        if column_name not in column_names:
            return "unused"
        return lender.custom_features.get(column_name) or (
            "number" if tape.columns[column_name].is_numeric else "category"
        )

    return structs.replace(lender, other_columns={name: get_use(name) for name in lender.other_columns})


def list_unused_columns(lender: Lender, tape: Tape) -> Lender:
    """Make lender.other_columns list the columns of tape that no field reads."""
    sources = [source for name in lender.columns for source in lender.get_column_sources(name)]
    used_names = {name for source in sources for name in source.required_names}
    uses: dict[str, ColumnUse] = {**dict.fromkeys(tape.columns, "unused"), **lender.other_columns}
    return structs.replace(lender, other_columns={name: use for name, use in uses.items() if name not in used_names})
