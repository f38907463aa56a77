"""Books and their summaries, cached by their files and read options."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd

from lcmodels.io.reader import ReadOptions, read_book
from lcmodels.loans.book import Book
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.summary import BREAKDOWNS, Summary, summarize_book
from lcmodels.progress import ProgressCallback, ignore_progress
from lcmodels.workspace.cache import get_entry, hash_key, put_entry
from lcmodels.workspace.mappings import get_assigned_lenders, list_mapping_files
lazy from lcmodels.training.bundle import ModelBundle


class BookSource(ReadOptions, frozen=True):
    """File paths, and the options to read them with."""

    files: tuple[str, ...]

    @property
    def cache_key(self) -> tuple[object, ...]:
        """A key that changes with the options, the files, the mappings and the package's code."""
        mapping_paths = [*list_mapping_files(), *([Path(self.lender)] if isinstance(self.lender, str) else [])]
        assigned_names = {path: lender.name for path, lender in get_assigned_lenders(self.files).items()}
        file_stats, mapping_stats = _stat_files(map(Path, self.files)), _stat_files(mapping_paths)
        return self, _hash_package_code(), file_stats, mapping_stats, assigned_names

    def open(self, progress: ProgressCallback = ignore_progress) -> Book:
        """Return the book from the cache, reading and caching it on a miss."""
        key = self.cache_key
        if (book := get_entry(key, Book)) is None:
            book = read_book(self.files, self, list_mapping_files(), progress, get_assigned_lenders(self.files))
            put_entry(key, book, self.files)
            book = get_entry(key, Book) or book  # Prefer the memory-mapped copy, so that the parsed one is freed.
        return replace(book, paths=tuple(str(Path(file).resolve()) for file in self.files))


def make_source_for_model(
    bundle: ModelBundle, files: Iterable[str | Path], to_rank: bool, lender: str | Lender | None = None
) -> BookSource:
    """Return a source that reads files as bundle needs them: without outcomes if to_rank, otherwise with them."""
    paths = tuple(map(str, files))
    if bundle.target is None:
        texts = bundle.settings.text_columns
        return BookSource(paths, as_listing=to_rank, lender=lender, model_lender=bundle.lender, texts=texts)
    variables = (variable for pipeline in bundle.pipelines for variable in pipeline.encoder.variables)
    kinds = tuple({variable.name: variable.levels is not None for variable in variables}.items())
    if to_rank:
        return BookSource(paths, kinds=kinds)
    return BookSource(paths, target=bundle.target.column, default_value=bundle.target.default_means, kinds=kinds)


def get_cached_summary(source: BookSource, book: Book, breakdowns: dict[str, str] = BREAKDOWNS) -> Summary:
    """Return the summary of book, which source opened, computing and caching it on a miss."""
    key = source.cache_key, "summary", breakdowns
    if (summary := get_entry(key, Summary)) is None:
        summary = summarize_book(book, breakdowns)
        put_entry(key, summary, source.files)
    return summary


def _stat_files(paths: Iterable[Path]) -> tuple[object, ...]:
    """Return the resolved path, size and timestamps of each file that exists."""
    stats = [(str(path.resolve()), path.stat()) for path in paths if path.is_file()]
    return tuple((name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats)


@cache
def _hash_package_code() -> str:
    """Hash the metadata of the package's modules and built-in mappings, which are constant while it runs."""
    paths = sorted(path for path in Path(__file__).parents[1].rglob("*") if path.suffix in (".py", ".toml"))
    return hash_key((pd.__version__, _stat_files(paths)))
