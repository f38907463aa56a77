"""The layout of a sheet: where each column of a book is in it, according to one lender.

A sheet's columns are identified by their index in the header, as a string, which is their name in Polars frames.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lcmodels.exceptions import InputError, Remedy
from lcmodels.formatting import format_truncated_list
from lcmodels.loans.book import format_target_hint
from lcmodels.loans.columns import (
    COLUMNS,
    CUSTOM_PREFIX,
    Role,
    Unit,
    find_column,
    is_known_unused_column,
    normalize_name,
    strip_custom_prefix,
)
from lcmodels.loans.lenders.lender import ColumnSource, Lender
from lcmodels.loans.lenders.mapping_file import MappingError

MAPPING_HINT = "To say what its columns and words mean, make a mapping for it."
# A file of notes has these twice: the whole loan's under the standard name, and the note's under the lender's name.
_NOTE_SHARE_COLUMNS = ["out_prncp", "total_pymnt"]


class UnknownTapeError(InputError):
    """Loans in a format that no built-in lender or saved mapping describes. A mapping would make them readable."""


class UnknownWordsError(MappingError):
    """Statuses or grades of a file that its mapping does not list.

    Attributes:
        file_name: The file's display name.
        field_name: "loan_status", "grade" or "sub_grade".
        row_counts: The number of rows with each unknown word.
    """

    lender: Lender

    def __init__(
        self, message: str, lender: Lender, file_name: str, field_name: str, row_counts: dict[str, int]
    ) -> None:
        super().__init__(message, "statuses" if field_name == "loan_status" else f"{field_name}s", lender=lender)
        self.file_name, self.field_name, self.row_counts = file_name, field_name, row_counts


class AmbiguousLenderError(InputError):
    """A file that several saved mappings fit equally well.

    Attributes:
        file_name: The file's display name.
        path: The file's resolved path; None for a frame.
        lenders: The mappings that fit.
    """

    def __init__(self, file_name: str, path: Path | None, lenders: Sequence[Lender]) -> None:
        names = format_truncated_list([lender.name for lender in lenders])
        message = f"{file_name} fits the saved mappings {names} alike. Choose its lender."
        super().__init__(message, remedies=[Remedy.LENDER])
        self.file_name, self.path, self.lenders = file_name, path, lenders


class ColumnLocation(NamedTuple):
    """A ColumnSource resolved in one sheet, with column indices in place of column names."""

    column_index: str
    unit: str | None = None
    plus: tuple[str, ...] = ()
    minus: tuple[str, ...] = ()
    fallback: str | None = None

    @property
    def indices(self) -> list[str]:
        """The indices of all the sheet's columns that are read for this one."""
        return [self.column_index, *self.plus, *self.minus, *filter(None, [self.fallback])]


@dataclass(frozen=True)
class Layout:
    """The columns of one sheet, as one lender describes them."""

    lender: Lender
    header: list[str]
    locations: dict[str, ColumnLocation]  # by the column's name in a book
    likely_target: str | None = None  # a column that suggests that the sheet is a labelled table
    original_lender: Lender | None = None  # set for a bare tape, whose `lender` is a copy with generic column names

    def get_column_name(self, name: str) -> str:
        """Return the name in the sheet of the book's column `name`."""
        return self.header[int(self.locations[name].column_index)]

    def get_unit(self, name: str) -> Unit | None:
        """Return the unit of the book's column `name`; None for a custom numeric column."""
        if name in COLUMNS:
            return COLUMNS[name].unit
        return Unit.CATEGORY if self.lender.custom_features[strip_custom_prefix(name)] == "category" else None

    @property
    def outcome_columns(self) -> set[str]:
        """The located columns that are known only after issue."""
        return {name for name in self.locations if name in COLUMNS and COLUMNS[name].role is Role.OUTCOME}

    @property
    def is_issued(self) -> bool:
        """Whether the sheet holds issued loans rather than listings."""
        return bool(self.outcome_columns) or "issue_d" in self.locations

    @property
    def has_payments(self) -> bool:
        """Whether the sheet gives the total received, or its principal and interest."""
        return "total_pymnt" in self.locations or {"total_rec_prncp", "total_rec_int"} <= set(self.locations)

    @property
    def names_by_index(self) -> dict[str, str]:
        """For each column of the sheet that is read, the name in a book that it is read for."""
        return {index: name for name, location in self.locations.items() for index in location.indices}

    @property
    def unknown_columns(self) -> list[str]:
        """The names in the header that the lender neither reads nor lists as unused."""
        used_indices = self.names_by_index
        listed_names = {"", *map(normalize_name, self.lender.other_columns)}
        return [
            column_name
            for index, column_name in enumerate(self.header)
            if normalize_name(column_name) not in listed_names
            and str(index) not in used_indices
            and not (self.lender.usual_names and (find_column(column_name) or is_known_unused_column(column_name)))
        ]

    def make_error(self, cause: str, mapping_remedy: str, keys: Sequence[str]) -> InputError:
        """Return UnknownTapeError for a built-in lender, whose layouts vary.

        For a user's mapping, return a MappingError that adds mapping_remedy and points to the entry at keys.
        """
        if not self.lender.layouts_vary:
            return MappingError(f"{cause} {mapping_remedy}", *keys, lender=self.lender)
        if not self.likely_target:
            return UnknownTapeError(f"{cause} {MAPPING_HINT}", remedies=[Remedy.MAPPING])
        message = f"{cause} {format_target_hint(self.likely_target).strip()} {MAPPING_HINT}"
        return UnknownTapeError(message, remedies=[Remedy.TARGET, Remedy.MAPPING])


def get_sources_by_column(lender: Lender) -> dict[str, list[ColumnSource]]:
    """Return each column's sources, by its name in a book. A custom column may share its name with a standard one."""
    standard = {name: lender.get_column_sources(name) for name in lender.columns if name in COLUMNS}
    return standard | {
        CUSTOM_PREFIX + name: [ColumnSource(name)] if name in standard else lender.get_column_sources(name)
        for name in lender.custom_features
    }


def build_layout(lender: Lender, header: list[str], likely_target: str | None = None) -> Layout:
    """Locate the lender's columns in a sheet's header."""
    index_by_name = index_column_names(header)
    locations = {}
    for name, sources in get_sources_by_column(lender).items():
        if location := next(filter(None, (_locate_source(source, index_by_name) for source in sources)), None):
            locations[name] = location
    if lender.usual_names:
        by_alias: dict[str, ColumnLocation] = {}
        # A column under its standard name takes precedence over one under an alias.
        for index, column_name in sorted(enumerate(header), key=lambda pair: pair[1].lower() not in COLUMNS):
            if column := find_column(column_name):
                by_alias.setdefault(column.name, ColumnLocation(str(index)))
        shares = {name: locations[name] for name in _NOTE_SHARE_COLUMNS if {name, "invested"} <= set(locations)}
        locations = locations | by_alias | shares if lender.layouts_vary else by_alias | locations
    return Layout(lender, header, locations, likely_target)


def index_column_names(header: list[str]) -> dict[str, str]:
    """Return the first index of each name in header, keyed both by the exact name and by the normalized one."""
    reversed_header = list(enumerate(header))[::-1]
    return {
        transform(column_name): str(index)
        for transform in (normalize_name, str)
        for index, column_name in reversed_header
        if transform(column_name)
    }


def find_column_index(column_name: str, index_by_name: dict[str, str]) -> str | None:
    """Look column_name up in the result of index_column_names, preferring an exact match."""
    return index_by_name.get(column_name) or index_by_name.get(normalize_name(column_name))


def _locate_source(source: ColumnSource, index_by_name: dict[str, str]) -> ColumnLocation | None:
    indices = {name: index for name in source.required_names if (index := find_column_index(name, index_by_name))}
    if not set(source.required_names) <= set(indices):
        return None
    return ColumnLocation(
        indices[source.column_name],
        source.unit,
        plus=tuple(indices[name] for name in source.plus),
        minus=tuple(indices[name] for name in source.minus),
        fallback=indices[source.fallback] if source.fallback else None,
    )
