"""The package version, and the locations of the files that ship with it."""

from pathlib import Path

__version__ = "0.3.0"

_PACKAGE = Path(__file__).parent
APP_DIRECTORY = _PACKAGE / "_app" if (_PACKAGE / "_app").exists() else _PACKAGE.parent  # installed, or a checkout
ARTIFACTS_DIRECTORY = APP_DIRECTORY / "artifacts"
