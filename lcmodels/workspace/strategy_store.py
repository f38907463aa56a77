"""The workspace's saved strategies. Each has a JSON file, and a copy of its model file named by checksum."""

import io
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from lcmodels.exceptions import InputError
from lcmodels.formatting import format_truncated_list
from lcmodels.io.atomic import open_atomic
from lcmodels.persistence.model_file import STARTER_NAME, STARTER_PATH, SUFFIX, read_manifest
from lcmodels.persistence.strategy_file import FORMAT_VERSION, StrategyFile, read_strategy_file, serialize_strategy
from lcmodels.portfolio.strategy import Strategy, validate_strategy
from lcmodels.workspace.paths import (
    encode_file_name,
    ensure_workspace_directory,
    get_workspace_root,
    list_files,
    lock_workspace,
    sanitize_file_name,
)


class SavedStrategy(StrategyFile):
    """A strategy in the workspace. `load_model(saved.model_path)` opens its model."""

    @property
    def model_path(self) -> Path:
        """The strategy's copy of its model file."""
        return ensure_workspace_directory("strategies") / f"{sanitize_file_name(self.sha256)}{SUFFIX}"


def load_strategies() -> dict[str, SavedStrategy]:
    """Return the readable strategies by name. list_strategy_errors reports the others."""
    strategies = {}
    for name, path in _list_strategy_files().items():
        with suppress(InputError):
            strategies[name] = _read_strategy(path)
    return strategies


def list_strategy_errors() -> list[str]:
    """Return the error message of each strategy file that cannot be read."""
    messages = []
    for path in _list_strategy_files().values():
        try:
            _read_strategy(path)
        except InputError as error:
            messages.append(str(error))
    return messages


def load_strategy(name: str) -> SavedStrategy:
    """Return the strategy saved under name. Raise InputError if it is missing or damaged."""
    paths = _list_strategy_files()
    if path := paths.get(unquote(encode_file_name(name))):
        return _read_strategy(path)
    # Format 1 replaced unsafe characters in the file name with underscores.
    if (path := paths.get(sanitize_file_name(name))) and (saved := _read_strategy(path)).format == 1:
        return saved
    saved_names = format_truncated_list(list(paths)) or "none"
    raise InputError(f"There is no strategy named {name}. Saved so far: {saved_names}.")


def save_strategy(name: str, model: str | Path, strategy: Strategy) -> str:
    """Save strategy in the workspace under name, which must be unused. Return the name with whitespace normalized.

    model is the path of its model file. That is copied, so the strategy survives its deletion and a new starter.
    """
    validate_strategy(strategy)
    model_path = Path(model)
    model_content = model_path.read_bytes()
    sha256 = read_manifest(io.BytesIO(model_content), model_path.name).sha256
    saved = SavedStrategy(FORMAT_VERSION, _get_model_name(model_path), sha256, strategy)
    with lock_workspace() as scratch_directory:
        path = ensure_workspace_directory("strategies") / f"{encode_file_name(name)}.json"
        if path.exists():
            raise InputError(f"There is a strategy named {name} already. Choose another name, or delete it.")
        for target_path, content in {saved.model_path: model_content, path: serialize_strategy(saved)}.items():
            with open_atomic(target_path, scratch_directory) as file:
                file.write(content)
    return unquote(path.stem)


def delete_strategy(name: str) -> None:
    """Delete a strategy, and its copy of the model file unless another strategy file refers to it."""
    with lock_workspace():
        if saved := load_strategies().get(name):
            _list_strategy_files()[name].unlink()
            if not any(saved.sha256.encode() in path.read_bytes() for path in _list_strategy_files().values()):
                saved.model_path.unlink(missing_ok=True)


def _get_model_name(model_path: Path) -> str:
    """Return the name to record for a model file. A strategy's copy keeps the name of its original."""
    names = {STARTER_PATH: STARTER_NAME} | {saved.model_path: saved.model for saved in load_strategies().values()}
    is_saved_model = model_path.parent == get_workspace_root() / "models"
    return names.get(model_path, unquote(model_path.stem) if is_saved_model else model_path.stem)


def _list_strategy_files() -> dict[str, Path]:
    return {unquote(path.stem): path for path in sorted(list_files(get_workspace_root() / "strategies", "*.json"))}


def _read_strategy(path: Path) -> SavedStrategy:
    return read_strategy_file(path, unquote(path.stem), SavedStrategy)
