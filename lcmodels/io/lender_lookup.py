"""Resolving a lender from its name or mapping file. `mapping_paths` are always the user's saved mapping files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import structs

from lcmodels.exceptions import InputError
from lcmodels.formatting import format_truncated_list
from lcmodels.io.parsing.layout import UnknownTapeError
from lcmodels.loans.columns import normalize_name
from lcmodels.loans.lenders.builtin import BUILTIN_LENDERS
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.lenders.mapping_file import (
    SUFFIX,
    MappingError,
    find_line_number,
    load_lender,
    read_mapping_text,
)


def load_valid_lenders(mapping_paths: Sequence[Path]) -> dict[Path, Lender]:
    """Load each mapping file, skipping invalid ones. Those raise when requested by name, or when no lender matches."""
    lenders = {}
    for path in mapping_paths:
        with suppress(InputError):
            lenders[path] = load_lender(path)
    return lenders


def resolve_model_lender(
    model_lender: Lender | None, mapping_paths: Sequence[Path]
) -> tuple[Lender | None, list[Lender]]:
    """Return the mapping to try first on a model's loans, and the saved mappings to try after it.

    A saved mapping with model_lender's name replaces it, as it may have been corrected since training. The model's
    copy remains as a fallback for files in its layout, with the saved fees.
    """
    saved_lenders = list(load_valid_lenders(mapping_paths).values())
    if model_lender is None or model_lender in (*BUILTIN_LENDERS, *saved_lenders):
        return model_lender, saved_lenders
    revisions = [lender for lender in saved_lenders if lender.name == model_lender.name]
    if len(revisions) != 1:
        return model_lender, saved_lenders
    return revisions[0], [*saved_lenders, structs.replace(model_lender, servicing=revisions[0].servicing)]


def find_lender(reference: str | Lender, mapping_paths: Sequence[Path]) -> Lender:
    """Return the lender for a mapping file's path, a saved mapping's name, or a built-in name such as "Prosper".

    Raises InputError if there is none.
    """
    if isinstance(reference, Lender):
        return reference
    if path := _find_mapping_file(reference, mapping_paths):
        return load_lender(path)
    for lender in BUILTIN_LENDERS:
        if normalize_name(lender.name) == normalize_name(reference):
            return lender
    names = [*(lender.name for lender in BUILTIN_LENDERS), *(path.stem for path in mapping_paths)]
    raise InputError(
        f"There is no lender or mapping file {reference}. "
        f"Give a {SUFFIX} file, or one of {format_truncated_list(names, 10)}."
    )


@contextmanager
def add_mapping_location_to_errors(reference: str | Lender | None, mapping_paths: Sequence[Path]) -> Iterator[None]:
    """Add the mapping's file and line to a MappingError, and any invalid saved mapping to an UnknownTapeError.

    reference is the lender that the user asked for, if any.
    """
    try:
        yield
    except MappingError as error:
        matches = (path for path, lender in load_valid_lenders(mapping_paths).items() if lender == error.lender)
        path = _find_mapping_file(reference, mapping_paths) if isinstance(reference, str) else next(matches, None)
        if path is None:
            raise
        error.args = (f"{path}, line {find_line_number(read_mapping_text(path), error.keys)}: {error}",)
        raise
    except UnknownTapeError as error:
        try:
            for path in mapping_paths:
                load_lender(path)
        except InputError as mapping_error:
            error.args = (f"{error} A saved mapping could not be tried: {mapping_error}",)
        raise


def _find_mapping_file(name: str, mapping_paths: Sequence[Path]) -> Path | None:
    """Match name against the file system, then the saved files' stems, then the saved lenders' names."""
    if Path(name).is_file():
        return Path(name)
    for path in mapping_paths:
        if normalize_name(path.stem) == normalize_name(name.removesuffix(SUFFIX)):
            return path
    lenders = load_valid_lenders(mapping_paths)
    return next((path for path in lenders if normalize_name(lenders[path].name) == normalize_name(name)), None)
