"""The widget values of each browser tab, in one JSON file a tab, so that they survive a reload and a restart."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from lcmodels.exceptions import InputError
from lcmodels.io.atomic import open_atomic
from lcmodels.workspace.paths import ensure_workspace_directory, get_workspace_root, list_files

_MAX_TAB_COUNT = 200


def load_choices(tab_id: str | None) -> dict[str, Any]:
    """Return the choices saved for tab_id or, for an unknown tab, the most recently saved of any tab."""
    with suppress(OSError, IndexError, msgspec.DecodeError):
        paths = _list_choice_files()
        path = next((path for path in paths if path.stem == tab_id), paths[0])
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
    return {}


def save_choices(tab_id: str, choices: dict[str, Any]) -> None:
    """Save a tab's choices, evicting the oldest tabs. Write errors are ignored: the session still has the values."""
    with suppress(InputError, OSError):
        path = ensure_workspace_directory("choices") / f"{tab_id}.json"
        if not path.exists():
            for old_path in _list_choice_files()[_MAX_TAB_COUNT:]:
                old_path.unlink()
        with open_atomic(path, durable=False) as file:
            file.write(msgspec.json.encode(choices))


def _list_choice_files() -> list[Path]:
    return list_files(get_workspace_root() / "choices", "*.json")
