"""The long computations that the app runs as background jobs. This module is also each job's entry point."""

import io
import sys
from pathlib import Path
from typing import Any

from lcmodels.formatting import format_truncated_list
from lcmodels.loans.book import Book
from lcmodels.models.base import Settings
from lcmodels.persistence.model_file import read_manifest, serialize_model
from lcmodels.progress import ProgressCallback, make_range_progress
from lcmodels.training.bundle import ModelBundle
from lcmodels.workspace.books import BookSource
from lcmodels.workspace.jobs import Job, JobRequest
from lcmodels.workspace.model_store import add_model
lazy from lcmodels.papers.li_han import reproduce_li_han
lazy from lcmodels.papers.wu import reproduce_wu
lazy from lcmodels.portfolio.valuation_backtest import backtest_valuations
lazy from lcmodels.training.trainer import train_bundle
lazy from lcmodels.workspace.scored_loans import save_scored_loans


def train_to_bytes(book: Book, settings: Settings, progress: ProgressCallback) -> tuple[ModelBundle, bytes]:
    """Train on book and cache the scored test loans. Return the bundle and its model file's content."""
    bundle, evaluated = train_bundle(book, settings, progress)
    content = serialize_model(bundle)
    save_scored_loans(read_manifest(io.BytesIO(content), "").sha256, evaluated.loans, book.paths)
    return bundle, content


class _BookRequest(JobRequest, frozen=True):
    """A job that opens one book and computes a result from it."""

    source: BookSource

    @property
    def cache_key(self) -> object:
        return self, self.source.cache_key

    def run(self, progress: ProgressCallback) -> Any:
        book = self.source.open(make_range_progress(progress, 0, 0.05))
        return self._compute_result(book, make_range_progress(progress, 0.05, 0.98))

    def _compute_result(self, book: Book, progress: ProgressCallback) -> Any:
        raise NotImplementedError


class TrainRequest(_BookRequest, frozen=True):
    """A job that trains a model and saves it in the workspace. Its result is the saved model's name."""

    settings: Settings
    name: str

    @property
    def title(self) -> str:
        return f"Training {self.name}"

    def _compute_result(self, book: Book, progress: ProgressCallback) -> str:
        _, content = train_to_bytes(book, self.settings, progress)
        return add_model(self.name, content)


class ReproduceRequest(_BookRequest, frozen=True):
    """A job that reproduces Wu on a labelled table, otherwise Li and Han on at most `sample` loans (None for all)."""

    sample: int | None

    @property
    def title(self) -> str:
        file_names = format_truncated_list([Path(file).name for file in self.source.files], 2)
        if self.source.target:
            return f"Reproducing Wu on {file_names}, with the target {self.source.target}"
        loans = f"up to {self.sample:,}" if self.sample else "all"
        return f"Reproducing Li and Han on {loans} loans of {file_names}"

    def _compute_result(self, book: Book, progress: ProgressCallback) -> Any:
        if book.target:
            return reproduce_wu(book, progress)
        return reproduce_li_han(book, sample=self.sample, progress=progress)


class PastValuationRequest(_BookRequest, frozen=True):
    """A job that backtests valuations. Its result is (file names, whether they are simulated, past valuations)."""

    @property
    def title(self) -> str:
        return "Valuing the past"

    def _compute_result(self, book: Book, progress: ProgressCallback) -> Any:
        return book.file_names, book.simulated, backtest_valuations(book, progress=progress)


type Request = TrainRequest | ReproduceRequest | PastValuationRequest

if __name__ == "__main__":
    Job(sys.argv[1]).run_in_child(Request)
