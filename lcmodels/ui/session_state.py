"""Choices shared between pages: model file, strategy and loan files. Files are stored by name, never by path."""

from msgspec import structs

from lcmodels.loans.book import Book
from lcmodels.persistence.model_file import STARTER_NAME
from lcmodels.portfolio.strategy import Strategy
from lcmodels.training.bundle import ModelBundle
from lcmodels.ui import messages, text
from lcmodels.ui.choices import Choice
from lcmodels.workspace import data_store, model_store
from lcmodels.workspace.books import BookSource


class _ModelChoice(Choice[str]):
    """The display name of a model file. The file is identified by checksum, since its name can change."""

    def get(self) -> str:
        return _find_current_name(super().get(), "checksum of")

    def set(self, value: str) -> None:
        _store_checksum(value, "checksum of")
        super().set(value)


class _ModelListChoice(Choice[list[str]]):
    """The display names of several model files, each identified by checksum."""

    def get(self) -> list[str]:
        return list(dict.fromkeys(_find_current_name(name, f"{self.name} checksum of") for name in super().get()))

    def set(self, value: list[str]) -> None:
        for name in value:
            _store_checksum(name, f"{self.name} checksum of")
        super().set(value)


def _find_current_name(name: str, key_prefix: str) -> str:
    checksum = Choice[str | None](f"{key_prefix} {name}", str | None, None).get()
    return (checksum and model_store.find_model_name(checksum, preferred_name=name)) or name


def _store_checksum(name: str, key_prefix: str) -> None:
    path = model_store.list_model_files().get(name)
    manifest = model_store.load_manifest(path) if path else None
    Choice[str | None](f"{key_prefix} {name}", str | None, None).set(manifest.sha256 if manifest else None)


MODEL = _ModelChoice("model file", str, STARTER_NAME)
COMPARED_MODELS = _ModelListChoice("beside", list[str], [])
STRATEGY = Choice("strategy", Strategy, Strategy())
SELECTED_SHARE: Choice[float | None] = Choice("share bought", float | None, None)  # Preserved when the model changes.
HISTORY = Choice("history", BookSource, BookSource(()))
LISTINGS: Choice[tuple[str, ...]] = Choice("listings", tuple[str, ...], ())
USE_OWN_LOANS = Choice("on my loans", bool, False)  # Backtest on HISTORY instead of the model file's test loans.


def select_model(name: str) -> None:
    """Select a model file, and reset the strategy's model and threshold. SHARE determines the new threshold."""
    MODEL.set(name)
    STRATEGY.update(by=None, min_return=None)


def resolve_model_name() -> str:
    """Return the name of the model file in use. If it no longer exists, select the starter and say so."""
    name = MODEL.get()
    if name in model_store.list_model_files():
        MODEL.set(name)  # Records the checksum under the current name.
        return name
    select_model(STARTER_NAME)
    messages.post_message("model file", f"{name} was deleted, so the starter is now in use.", text.show_info)
    return STARTER_NAME


def get_other_lender_choice(bundle: ModelBundle, book: Book) -> Choice[bool]:
    """Return the choice that allows bundle's models to score the loans of book's lender."""
    return Choice(f"{bundle.lender.name} models on {book.lender.name} loans", bool, False)


def resolve_data_paths(names: tuple[str, ...]) -> tuple[str, ...]:
    """Return the paths of the named files that exist in the data directory."""
    files = data_store.list_data_files()
    return tuple(str(files[name]) for name in names if name in files)


def resolve_source(source: BookSource) -> BookSource | None:
    """Return source with its file names replaced by paths, or None if none of its files exists."""
    files = resolve_data_paths(source.files)
    return structs.replace(source, files=files) if files else None


def get_history_source() -> BookSource | None:
    """Return the source of the selected loan history, or None if there is none."""
    return resolve_source(HISTORY.get())
