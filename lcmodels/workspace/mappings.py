"""The workspace's saved mappings: one TOML file for each lender, and the lender that is assigned to a data file."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from lcmodels.exceptions import InputError
from lcmodels.io.atomic import open_atomic
from lcmodels.io.lender_lookup import load_valid_lenders
from lcmodels.loans.columns import normalize_name
from lcmodels.loans.lenders.builtin import BUILTIN_LENDERS
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.lenders.mapping_file import SUFFIX, read_mapping_text, validate_lender
from lcmodels.workspace.paths import (
    encode_file_name,
    ensure_workspace_directory,
    get_workspace_root,
    list_files,
    lock_workspace,
)
lazy from lcmodels.io.inference.writing import to_toml, update_toml
lazy from lcmodels.io.parsing.recognition import validate_mapping_columns

_ASSIGNMENTS_FILE = "assignments.json"  # a lender's name by data file name


def list_mapping_files() -> list[Path]:
    """Return the saved mapping files, sorted by name."""
    return sorted(list_files(get_workspace_root() / "lenders", f"*{SUFFIX}"))


def load_saved_lenders() -> dict[Path, Lender]:
    """Return the lender of each valid saved mapping file."""
    return load_valid_lenders(list_mapping_files())


def save_mapping(lender: Lender, replacing: Path | None = None) -> Path:
    """Save a mapping in the workspace, so that files with its column names are recognized. Return its TOML file.

    Raises InputError if the name is taken or the mapping is invalid.

    Args:
        lender: The mapping, such as a proposal's `lender`. It is saved under its name, which must be unused.
        replacing: The file of a saved mapping that this one replaces.
    """
    path = ensure_workspace_directory("lenders") / f"{encode_file_name(lender.name)}{SUFFIX}"
    validate_lender(lender)
    validate_mapping_columns(lender)
    with lock_workspace() as scratch_directory:
        saved_lenders = load_saved_lenders()
        others = [*BUILTIN_LENDERS, *(saved for file, saved in saved_lenders.items() if file != replacing)]
        is_name_used = normalize_name(lender.name) in {normalize_name(other.name) for other in others}
        if is_name_used or (path.exists() and path != replacing):
            raise InputError(f"There is a lender named {lender.name} already. Choose another name.")
        with open_atomic(path, scratch_directory) as file:
            file.write(to_toml(lender).encode())
        if replacing in list_mapping_files() and replacing != path:
            replacing.unlink()
        if replacing in saved_lenders:
            old_name = saved_lenders[replacing].name
            _save_assignments(
                {file: lender.name if name == old_name else name for file, name in _load_assignments().items()}
            )
    return path


def update_mapping(previous: Lender, lender: Lender) -> None:
    """Write lender's grades and statuses into the file of the saved mapping `previous`, in place.

    If previous is not saved, as when it is a model file's copy, lender is saved as a new mapping.
    """
    validate_lender(lender)
    with lock_workspace() as scratch_directory:
        for path in (path for path, saved in load_saved_lenders().items() if saved == previous):
            content = update_toml(read_mapping_text(path), previous, lender).encode()
            with open_atomic(path, scratch_directory) as file:
                file.write(content)
            return
    save_mapping(lender)


def delete_mapping(path: Path) -> None:
    """Delete a saved mapping file. Any other path is ignored."""
    with lock_workspace():
        if path in list_mapping_files():
            path.unlink()


def assign_lender(data_path: Path, lender_name: str | None) -> None:
    """Record which saved mapping reads a file of the data directory when several fit it. None removes the record."""
    with lock_workspace():
        assignments = _load_assignments() | {_get_data_name(data_path): lender_name}
        _save_assignments({file: name for file, name in assignments.items() if file and name})


def get_assigned_lenders(paths: Iterable[str | Path]) -> dict[Path, Lender]:
    """Return the saved mapping that is assigned to each of paths that has one, by resolved path."""
    if not (assignments := _load_assignments()):
        return {}
    lenders = {lender.name: lender for lender in load_saved_lenders().values()}
    names = {Path(path).resolve(): assignments.get(_get_data_name(Path(path)), "") for path in paths}
    return {path: lenders[name] for path, name in names.items() if name in lenders}


def _get_data_name(path: Path) -> str:
    """Return path relative to the data directory, or "" if it is outside."""
    root, path = (get_workspace_root() / "data").resolve(), path.resolve()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else ""


def _load_assignments() -> dict[str, str]:
    with suppress(OSError, msgspec.DecodeError):
        content = (get_workspace_root() / "lenders" / _ASSIGNMENTS_FILE).read_bytes()
        return msgspec.json.decode(content, type=dict[str, str])
    return {}


def _save_assignments(assignments: dict[str, str]) -> None:
    if assignments != _load_assignments():
        with open_atomic(ensure_workspace_directory("lenders") / _ASSIGNMENTS_FILE) as file:
            file.write(msgspec.json.encode(assignments))
