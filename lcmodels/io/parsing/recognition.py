"""Recognizing a sheet's lender from its header and first rows."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path

import polars as pl
from msgspec import structs

from lcmodels.exceptions import InputError, Remedy
from lcmodels.formatting import format_truncated_list
from lcmodels.io.parsing.delinquency import add_days_past_due
from lcmodels.io.parsing.layout import (
    MAPPING_HINT,
    AmbiguousLenderError,
    Layout,
    UnknownTapeError,
    build_layout,
    find_column_index,
    get_sources_by_column,
    index_column_names,
)
from lcmodels.io.parsing.report_dates import add_report_date
from lcmodels.io.parsing.sheet_reader import NotLoansError
from lcmodels.io.parsing.unsupported_formats import find_likely_target, reject_unsupported_table
from lcmodels.io.tabular.sheet import Sheet
from lcmodels.loans.aliases import ALIASES
from lcmodels.loans.book import format_target_hint
from lcmodels.loans.categories import make_grade_parser, normalize_whitespace, parse_currency
from lcmodels.loans.columns import (
    COLUMNS,
    COLUMNS_BY_ALIAS,
    CUSTOM_PREFIX,
    ESSENTIAL_COLUMNS,
    Role,
    Unit,
    find_column,
    get_column_label,
    normalize_name,
    split_words,
    strip_custom_prefix,
)
from lcmodels.loans.lenders.builtin import BUILTIN_LENDERS
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.lenders.mapping_file import MappingError, validate_lender
from lcmodels.loans.statuses import STATUSES, parse_status
from lcmodels.loans.units import UNSETTLED_UNIT, get_allowed_units

_BARE_TAPE_COLUMNS = {name: tuple(aliases.bare_tape.split()) for name, aliases in ALIASES.items() if aliases.bare_tape}
_PAYMENT_WORD = re.compile(r"(status|paid|received|collected)\b|\b(paid|recover|default|charge ?off)")
_TERM_IN_MONTHS = re.compile(r"\d\W*m", re.IGNORECASE)
_ADDITIVE_UNITS = (Unit.DOLLARS, Unit.COUNT, Unit.PERCENT, Unit.MONTHS)
_MIN_KNOWN_SHARE = 2 / 3  # of the header, for a sheet with missing columns to match a lender


@dataclass(frozen=True)
class LenderCandidates:
    """The lenders that a file may be from, in addition to the built-in ones."""

    selected: Lender | None = None  # selected by the user; no other is tried
    model_lender: Lender | None = None  # of the model that will score the loans
    saved: Sequence[Lender] = ()
    assigned: Mapping[Path, Lender] = field(default_factory=dict)  # by resolved path; breaks a tie

    def __post_init__(self) -> None:
        for lender in filter(None, [self.selected, self.model_lender]):  # These may not come from a mapping file.
            validate_lender(lender)
        if self.selected:
            validate_mapping_columns(self.selected)

    @property
    def lenders(self) -> list[Lender]:
        """The lenders to try, in order of preference."""
        if self.selected:
            return [self.selected]
        return list(dict.fromkeys(filter(None, [self.model_lender, *self.saved, *BUILTIN_LENDERS])))

    @property
    def known_names(self) -> set[str]:
        """The normalized column names that any of the lenders would read."""
        sources = [
            source for lender in self.lenders for name in lender.columns for source in lender.get_column_sources(name)
        ]
        bare_tape_names = [name for names in _BARE_TAPE_COLUMNS.values() for name in names]
        names = [*(source.column_name for source in sources), *bare_tape_names]
        return {*map(normalize_name, names), *COLUMNS_BY_ALIAS}


def recognize_layout(
    sheet: Sheet, head: pl.DataFrame, candidates: LenderCandidates, as_listing: bool, path: Path | None = None
) -> Layout:
    """Return the layout of the lender that explains most of the sheet's columns.

    head is the sheet's first rows, as text, and path is the resolved path of its file.

    Raises InputError if no lender fits, or several saved mappings fit equally.
    """
    if not candidates.selected or candidates.selected.layouts_vary:
        reject_unsupported_table(sheet)
    target = find_likely_target(sheet.header, head)
    layouts = [_refine_by_values(build_layout(lender, sheet.header, target), head) for lender in candidates.lenders]
    matches = [layout for layout in layouts if _matches_lender(layout, candidates, as_listing)]
    if all(layout.lender.usual_names for layout in matches):
        bare_layouts = (_build_bare_tape_layout(layout, head, candidates) for layout in layouts)
        matches += [layout for layout in bare_layouts if layout][:1]
    if not matches:
        raise _make_no_match_error(sheet.name, layouts, candidates)
    assigned = candidates.assigned.get(path) if path else None
    best = min(matches, key=lambda layout: (len(layout.unknown_columns), layout.lender != assigned))
    tied_lenders = [
        layout.lender
        for layout in matches
        if layout.lender in candidates.saved and layout.unknown_columns == best.unknown_columns
    ]
    if len(tied_lenders) > 1 and best.lender not in (assigned, candidates.model_lender):
        raise AmbiguousLenderError(sheet.name, path, tied_lenders)
    if best.lender.layouts_vary and not candidates.selected:
        _validate_currency(best, head, sheet.name)
    validate_mapping_columns(best.lender)
    _validate_unique_column_names(best, head, sheet.name)
    return add_report_date(best, head)


def validate_mapping_columns(lender: Lender) -> None:
    """Raise MappingError if a mapped column is unknown, invalid or unsettled, or if too few are mapped."""
    make_error = partial(MappingError, lender=lender)
    for table, names in {"columns": list(lender.columns), "words": list(lender.words)}.items():
        for name in (name for name in names if name not in COLUMNS and name not in lender.other_columns):
            hint = "".join(f"Did you mean {match}? " for match in get_close_matches(name, COLUMNS, 1))
            raise make_error(
                f"{name} is not a standard column. {hint}Put the lender's own under [other_columns].", table, name
            )
    sources = get_sources_by_column(lender)
    feature_by_source = {
        normalize_name(source.column_name): name
        for name in lender.custom_features
        for source in sources[CUSTOM_PREFIX + name]
    }
    for name in (name for name in lender.columns if name in COLUMNS):
        units = get_allowed_units(name)
        for source in lender.get_column_sources(name):
            if source.unit == UNSETTLED_UNIT:
                message = f"the unit of {source.column_name} is not settled. Choose {' or '.join(units)}."
                raise make_error(message, "columns", name)
            if source.unit and source.unit not in units:
                remedy = f"Use {' or '.join(units)}." if units else "Remove the unit."
                raise make_error(f"{name} cannot be in {source.unit}. {remedy}", "columns", name)
            if (source.plus or source.minus) and COLUMNS[name].unit not in _ADDITIVE_UNITS:
                message = f"{name} is not an amount, so it cannot be a sum. Remove plus and minus."
                raise make_error(message, "columns", name)
            leak = feature_by_source.get(normalize_name(source.column_name))
            if leak and COLUMNS[name].role is Role.OUTCOME:
                raise make_error(f'{leak} is {name}, which no listing has. Make it "unused".', "other_columns", leak)
    if lender.usual_names:
        return
    for name in (name for name in lender.unsettled if name not in lender.columns):
        remedy = "Give it a column or, if the file has none, remove it from unsettled."
        raise make_error(f"{name} ({get_column_label(name).lower()}) is not settled. {remedy}", "unsettled")
    for name in lender.missing_fields:
        label = COLUMNS[name].label.lower()
        raise make_error(f'the {label} is missing. Add a line {name} = "its column name" under [columns].', "columns")
    for name, order in {"grade": lender.grades, "sub_grade": lender.sub_grades}.items():
        if name in lender.columns and not order:
            message = f"{name} has no order. List {name}s = [...] at the top, the safest first."
            raise make_error(message, "columns", name)


def _compute_parsed_share(layout: Layout, name: str, head: pl.DataFrame, parse: Callable[[str], object]) -> float:
    """Return the share of the non-null cells of the column `name` for which parse returns a truthy value."""
    counts = head[layout.locations[name].column_index].drop_nulls().value_counts().rows()
    parsed_count = sum(count for text, count in counts if parse(normalize_whitespace(text)))
    return parsed_count / max(sum(count for _, count in counts), 1)


def _refine_by_values(layout: Layout, head: pl.DataFrame) -> Layout:
    """Apply what only the cells show: a term is in months, a grade is a sub-grade, or a status is a listing's."""
    locations, lender = dict(layout.locations), layout.lender
    parsed_share = partial(_compute_parsed_share, layout, head=head)
    if "term" in locations and not locations["term"].unit and parsed_share("term", parse=_TERM_IN_MONTHS.search) == 1:
        locations["term"] = locations["term"]._replace(unit="months")
    parse_sub_grade = make_grade_parser(lender, "sub_grade")
    if "grade" in locations and "sub_grade" not in locations and parsed_share("grade", parse=parse_sub_grade) == 1:
        locations["sub_grade"] = locations["grade"]
    has_only_status = lender.usual_names and layout.outcome_columns == {"loan_status"}
    if has_only_status and not find_column(layout.get_column_name("loan_status")):
        issued_share = parsed_share("loan_status", parse=lambda text: parse_status(text) in STATUSES)
        if not issued_share and "issue_d" not in locations:
            del locations["loan_status"]
    return add_days_past_due(replace(layout, locations=locations), head)


def _find_missing_columns(layout: Layout) -> list[str]:
    return [name for name in get_sources_by_column(layout.lender) if name not in layout.locations]


def _is_header_mostly_known(layout: Layout) -> bool:
    return len(layout.unknown_columns) <= (1 - _MIN_KNOWN_SHARE) * len(layout.header)


def _matches_lender(layout: Layout, candidates: LenderCandidates, as_listing: bool) -> bool:
    lender, names, is_selected = layout.lender, set(layout.locations), candidates.selected is not None
    if lender.signatures:
        has_signature = not set(map(normalize_name, lender.signatures)).isdisjoint(map(normalize_name, layout.header))
        return {*ESSENTIAL_COLUMNS} <= names and (has_signature or is_selected)
    if not lender.layouts_vary:
        return not _find_missing_columns(layout) or _allows_missing_columns(layout, candidates, as_listing)
    is_complete = {*ESSENTIAL_COLUMNS} <= names and (as_listing or layout.has_payments or not layout.is_issued)
    exact_name_count = sum("_" in name and layout.get_column_name(name).lower() == name for name in names)
    has_signature = "note_id" in names or exact_name_count >= 3
    return len(names - {"id"}) >= 3 and (is_selected or is_complete or has_signature or _is_header_mostly_known(layout))


def _allows_missing_columns(layout: Layout, candidates: LenderCandidates, as_listing: bool) -> bool:
    """A mapping made for a history also reads that lender's listings and pools, which have fewer columns."""
    names, missing_names = set(layout.locations), set(_find_missing_columns(layout))
    if missing_names & {"term", "int_rate", "currency"} or not names & {"loan_amnt", "funded_amnt", "out_prncp"}:
        return False
    non_features = {name for name in missing_names if name in COLUMNS and COLUMNS[name].role is not Role.LISTING}
    is_listing = bool(non_features) and (not layout.is_issued or (as_listing and missing_names == non_features))
    may_hide_status = "loan_status" in missing_names and bool(layout.unknown_columns)
    is_pool = "out_prncp" in names and not layout.has_payments and not may_hide_status
    if candidates.selected:  # A single missing or unknown column more likely means an error in the mapping.
        return is_listing or (is_pool and len(non_features) > 1 and not layout.unknown_columns)
    is_model_input = layout.lender == candidates.model_lender and (as_listing or not non_features)
    return _is_header_mostly_known(layout) and (is_listing or is_pool or is_model_input)


def _build_bare_tape_layout(layout: Layout, head: pl.DataFrame, candidates: LenderCandidates) -> Layout | None:
    """Return the layout of the sheet as a bare tape of this lender's open loans; None if it is not one."""
    lender = layout.lender
    if lender not in (*BUILTIN_LENDERS, candidates.selected, candidates.model_lender):
        return None
    generic_lender = structs.replace(
        lender, columns=dict(_BARE_TAPE_COLUMNS), other_columns={}, words={}, usual_names=True, layouts_vary=True
    )
    bare = _refine_by_values(build_layout(generic_lender, layout.header), head)
    names = set(bare.locations)
    if not {"out_prncp", "int_rate", "term"} <= names or not names & {"age", "issue_d"} or bare.has_payments:
        return None
    if any(_PAYMENT_WORD.search(split_words(column_name)) for column_name in bare.unknown_columns):
        return None
    has_grades = "grade" in names and head[bare.locations["grade"].column_index].is_not_null().any()
    if has_grades and _compute_parsed_share(bare, "grade", head, make_grade_parser(lender, "grade")) < 0.9:
        return None
    return replace(bare, original_lender=lender)


def _make_no_match_error(file_name: str, layouts: list[Layout], candidates: LenderCandidates) -> InputError:
    closest = max(layouts, key=lambda layout: len(layout.locations))
    lender, missing_names, unknown_names = closest.lender, _find_missing_columns(closest), closest.unknown_columns
    min_match_count = 1 if candidates.selected else max(3 * len(missing_names), 3)
    if not lender.layouts_vary and len(closest.locations) >= min_match_count:
        validate_mapping_columns(lender)
        name, index_by_name = missing_names[0], index_column_names(closest.header)
        required_names = get_sources_by_column(lender)[name][0].required_names
        absent_name = next(required for required in required_names if not find_column_index(required, index_by_name))
        hint = "".join(f" It has {match}." for match in get_close_matches(absent_name, unknown_names, 1))
        table = "other_columns" if name.startswith(CUSTOM_PREFIX) else "columns"
        message = f"{file_name} has no column {absent_name}.{hint} Correct the name in the mapping, or remove its line."
        return MappingError(message, table, strip_custom_prefix(name), lender=lender)
    expected_lenders = [candidates.selected] if candidates.selected else BUILTIN_LENDERS
    lender_names = " or ".join(lender.name for lender in expected_lenders)
    cause = "it has too few columns"
    if unknown_names:
        cause = f"it has unrecognized columns: {format_truncated_list(unknown_names)}"
    hint = "To train on a table with an outcome, choose its target column."
    if closest.likely_target:
        hint = format_target_hint(closest.likely_target).strip()
    error_type = UnknownTapeError if len(closest.locations) >= 3 else NotLoansError
    message = f"{file_name} does not look like {lender_names} loans: {cause}. {hint} {MAPPING_HINT}"
    return error_type(message, remedies=[Remedy.TARGET, Remedy.MAPPING])


def _validate_currency(layout: Layout, head: pl.DataFrame, file_name: str) -> None:
    """Raise UnknownTapeError if an unread currency column contradicts the lender's currency."""
    currency_names = {"currency", *map(normalize_name, ALIASES["currency"].loose.split())}
    for column_name in (name for name in layout.unknown_columns if normalize_name(name) in currency_names):
        cells = head[str(layout.header.index(column_name))].drop_nulls().unique()
        currencies = set(filter(None, (parse_currency(cell.strip()) for cell in cells)))
        if other_currencies := sorted(currencies - {layout.lender.currency}):
            raise UnknownTapeError(
                f"{file_name} has {format_truncated_list(other_currencies)} in the column {column_name}, and "
                f"{layout.lender.name}'s loans are in {layout.lender.currency}. {MAPPING_HINT}",
                remedies=[Remedy.MAPPING],
            )


def _validate_unique_column_names(layout: Layout, head: pl.DataFrame, file_name: str) -> None:
    """Raise InputError if two columns with different cells match one name equally well."""
    for name, location in layout.locations.items():
        column_name, cells = layout.get_column_name(name), head[location.column_index]
        sources = layout.lender.get_column_sources(strip_custom_prefix(name))
        is_exact = column_name in {name, *(source.column_name for source in sources)}
        normalize = str.casefold if is_exact else normalize_name
        for index, other_name in enumerate(layout.header):
            if normalize(other_name) == normalize(column_name) and not cells.equals(head[str(index)]):
                raise InputError(f"{file_name} has two different columns named {column_name}. Remove one of them.")
