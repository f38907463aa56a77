"""Faster imports for a process that runs one command and exits."""

import gc
import sys
from importlib import import_module
from types import ModuleType

_SCORING_COMMANDS = {"rank", "order", "value", "monitor", "account", "backtest"}


def import_command_module(module_name: str, command: str) -> ModuleType:
    """Import the module that runs command. This changes process-wide state, so a library must not call it."""
    gc.disable()  # Imports create many objects and no garbage.
    try:
        if command in _SCORING_COMMANDS:
            _import_xgboost_without_sklearn()
        return import_module(module_name)
    finally:
        gc.freeze()
        gc.enable()


def _import_xgboost_without_sklearn() -> None:
    """XGBoost imports scikit-learn if it can, which takes a second. Only its estimator classes need it."""
    if "sklearn" not in sys.modules:
        sys.modules["sklearn"] = None  # type: ignore[assignment]  # Importing it now raises ImportError.
        try:
            import_module("xgboost")
        finally:
            del sys.modules["sklearn"]
