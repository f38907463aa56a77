"""The workspace's model files, by display name."""

import io
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from lcmodels.exceptions import InputError
from lcmodels.io.atomic import open_atomic
from lcmodels.persistence.model_file import STARTER_NAME, STARTER_PATH, SUFFIX, Manifest, read_manifest, read_model
from lcmodels.workspace.paths import (
    encode_file_name,
    ensure_workspace_directory,
    find_unused_path,
    get_workspace_root,
    list_files,
    lock_workspace,
)
from lcmodels.workspace.strategy_store import SavedStrategy, load_strategies


def list_model_files() -> dict[str, Path]:
    """Return model files by name: the starter, saved models newest first, then copies that only strategies hold."""
    saved_paths = list_files(get_workspace_root() / "models", f"*{SUFFIX}")
    paths = {STARTER_NAME: STARTER_PATH}
    paths |= {unquote(path.stem): path for path in saved_paths if path.stem != STARTER_NAME}
    checksums = {manifest.sha256 for path in paths.values() if (manifest := load_manifest(path))}
    for strategy_name, saved in load_strategies().items():
        if saved.sha256 not in checksums and saved.model_path.is_file():
            checksums.add(saved.sha256)
            paths[f"{saved.model} (kept by {strategy_name})"] = saved.model_path
    return paths


def find_model_name(sha256: str, preferred_name: str | None = None) -> str | None:
    """Return the current name of the model file with this checksum; preferred_name if that is one of several copies."""
    for name, path in sorted(list_model_files().items(), key=lambda item: item[0] != preferred_name):
        if (manifest := load_manifest(path)) and manifest.sha256 == sha256:
            return name
    return None


def find_strategy_model(saved: SavedStrategy) -> str:
    """Return the current name of a saved strategy's model. Raise InputError if no copy of it exists."""
    if name := find_model_name(saved.sha256, saved.model):
        return name
    raise InputError(
        f"No model file has the checksum of this strategy's model, {saved.model}. Upload it again, or "
        "delete the strategy."
    )


def load_manifest(path: Path) -> Manifest | None:
    """Return a model file's manifest, or None if the file is damaged or missing."""
    with suppress(InputError, OSError), path.open("rb") as file:
        return read_manifest(file, path.name)
    return None


def add_model(name: str, content: bytes) -> str:
    """Validate and store a model file's content. Return its name, which gets a number if name is in use."""
    read_model(io.BytesIO(content), name)
    stem = encode_file_name(name.removesuffix(SUFFIX))
    if stem == STARTER_NAME:
        stem += " (2)"
    with lock_workspace() as scratch_directory:
        path = find_unused_path(ensure_workspace_directory("models") / f"{stem}{SUFFIX}")
        with open_atomic(path, scratch_directory) as file:
            file.write(content)
    return unquote(path.stem)


def delete_model(name: str) -> None:
    """Delete a saved model. The starter and strategies' copies are never deleted."""
    with lock_workspace():
        if (path := list_model_files().get(name)) and path.parent == ensure_workspace_directory("models"):
            path.unlink()
