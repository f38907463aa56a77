"""Loading and validating a mapping: a TOML file with a format version and the fields of Lender."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import structs

from lcmodels.exceptions import InputError
from lcmodels.finance.servicing import MAX_FEE
from lcmodels.formatting import format_truncated_list
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.units import UNIT_FACTORS, UNSETTLED_UNIT

FORMAT_VERSION = 2
SUFFIX = ".toml"
_MAX_LAG = 24  # months
_FORMAT_2_KEYS = ("currency", "rate_range", "unsettled")
_FORMAT_2_COLUMNS = {"remaining_term", "maturity_d", "default_d", "currency"}
_FORMAT_2_UNITS = {"days", "days late", "months late", UNSETTLED_UNIT}


class MappingError(InputError):
    """An invalid entry in a mapping.

    Attributes:
        keys: The path to the entry, such as ("columns", "int_rate").
        lender: The lender whose mapping has the entry, if the error arose while reading loans.
    """

    def __init__(self, message: str, *keys: str, lender: Lender | None = None) -> None:
        super().__init__(message)
        self.keys, self.lender = keys, lender


def load_lender(path: Path) -> Lender:
    """Return the lender that the mapping file at path describes."""
    return parse_lender(read_mapping_text(path), path.name)


def read_mapping_text(path: Path) -> str:
    """Return the text of a mapping file. Raise InputError unless it is UTF-8."""
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save the mapping as UTF-8.") from None


def parse_lender(text: str, file_name: str) -> Lender:
    """Return the lender that a mapping's text describes. Errors name file_name and the line."""
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        cause, _, location = str(error).partition(" (at ")
        line = match[1] if (match := re.match(r"line (\d+)", location)) else len(text.splitlines())
        raise InputError(
            f'{file_name}, line {line} is not valid TOML: {cause}. Write each entry once, as name = "text", and close '
            "every quote and bracket."
        ) from None
    with add_line_number_to_errors(text, file_name):
        version = document.pop("format", None)
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise MappingError(f"format {version} is from a newer lcmodels. Upgrade lcmodels to use it.", "format")
        if version not in range(1, FORMAT_VERSION + 1):
            raise MappingError("a mapping starts with its version. Put format = 1 at the top.", "format")
        try:
            lender = msgspec.convert(document, Lender)
        except msgspec.ValidationError as error:
            raise _convert_validation_error(error, document) from None
        validate_lender(lender)
    return lender


def get_format_version(lender: Lender) -> int:
    """Return the lowest format that can express lender, so that older releases read the mapping if they can."""
    default = Lender(lender.name, lender.servicing)
    units = {source.unit for name in lender.columns for source in lender.get_column_sources(name)}
    has_new_key = any(getattr(lender, key) != getattr(default, key) for key in _FORMAT_2_KEYS)
    return 2 if has_new_key or _FORMAT_2_COLUMNS & lender.columns.keys() or _FORMAT_2_UNITS & units else 1


def validate_lender(lender: Lender) -> None:
    """Raise MappingError if a field of lender is out of range or contradicts another."""
    if not lender.name.strip():
        raise MappingError("the name is empty. Give the lender's name.", "name")
    for key, grades in {"grades": lender.grades, "sub_grades": lender.sub_grades}.items():
        if duplicates := _format_duplicates(grades):
            raise MappingError(f"{key} has {duplicates} twice. List each once, the safest first.", key)
    if lender.sub_grades and (not lender.grades or len(lender.sub_grades) % len(lender.grades)):
        remedy = "List the same number for each grade, or list them as the grades."
        raise MappingError(f"the sub-grades do not divide among the grades. {remedy}", "sub_grades")
    if duplicates := _format_duplicates(sum(structs.astuple(lender.statuses), ())):
        raise MappingError(f"the status {duplicates} has two meanings. Keep it in one list.", "statuses")
    for key in ("payment_fee", "balance_fee"):
        if not 0 <= getattr(lender.servicing, key) <= MAX_FEE:
            raise MappingError(f"{key} is a fraction from 0 to {MAX_FEE}. Write 0.01 for 1%.", "servicing", key)
    for key in ("default_lag", "recovery_lag"):
        if not 1 <= getattr(lender.servicing, key) <= _MAX_LAG:
            raise MappingError(f"{key} is out of range. Give 1 to {_MAX_LAG} months.", "servicing", key)
    if not all(0 <= rate <= 1 for rate in lender.servicing.roll_rates):
        raise MappingError("roll_rates are fractions. Write 0.25 for 25%.", "servicing", "roll_rates")
    if not re.fullmatch("[A-Z]{3}", lender.currency):
        raise MappingError(f'currency is "{lender.currency}". Give an ISO 4217 code, such as "EUR".', "currency")
    if lender.rate_range and not 0 <= lender.rate_range[0] < lender.rate_range[1] <= 10:
        raise MappingError("rate_range is two ascending fractions. Write [0, 1.5] for 0% to 150%.", "rate_range")
    for name in lender.columns:
        for source in lender.get_column_sources(name):
            if source.unit not in (None, UNSETTLED_UNIT, *UNIT_FACTORS):
                raise MappingError(
                    f"there is no unit '{source.unit}'. Use one of {', '.join(UNIT_FACTORS)}.", "columns", name
                )


@contextmanager
def add_line_number_to_errors(text: str, file_name: str) -> Iterator[None]:
    """Re-raise a MappingError as an InputError that names file_name and the entry's line in text."""
    try:
        yield
    except MappingError as error:
        raise InputError(f"{file_name}, line {find_line_number(text, error.keys)}: {error}") from None


def find_line_number(text: str, keys: tuple[str, ...]) -> int:
    """Return the line number of the entry at keys or, if it is absent, of the table that should contain it."""
    lines, line_index = text.splitlines(), 0
    for key in keys:
        pattern = re.compile(rf"""\s*(\[(\w+\.)?)?\s*["']?{re.escape(key)}["']?\s*[=\].]""")
        line_index = next((index for index in range(line_index, len(lines)) if pattern.match(lines[index])), line_index)
    return line_index + 1


def _format_duplicates(words: tuple[str, ...]) -> str:
    counts = Counter(word.casefold() for word in words)
    return format_truncated_list([word for word, count in counts.items() if count > 1])


def _convert_validation_error(error: msgspec.ValidationError, document: dict) -> MappingError:
    cause, _, path = str(error).partition(" - at ")
    keys = re.findall(r"\.(\w+)", path)
    if "[...]" in path:  # msgspec does not name the invalid key of a table.
        table = keys[0]
        keys = [
            table,
            next(key for key, entry in document[table].items() if not _are_entries_valid({table: {key: entry}})),
        ]
    if match := re.search("unknown field `(.*)`", cause):
        return MappingError(f"there is no setting {match[1]} here. Correct its spelling or remove it.", *keys, match[1])
    if match := re.search("missing required field `(.*)`", cause):
        return MappingError(f"{match[1]} is missing. Add it.", *keys)
    if keys[0] == "other_columns":
        return MappingError('a column is "number", "category" or "unused". Write one of those.', *keys)
    remedy = "Write text in quotes, lists in [brackets] and numbers without quotes."
    return MappingError(f"{keys[-1]} has the wrong kind of value ({cause.replace('`', '')}). {remedy}", *keys)


def _are_entries_valid(entries: dict) -> bool:
    try:
        msgspec.convert({"name": "", "servicing": {}, **entries}, Lender)
    except msgspec.ValidationError:
        return False
    return True
