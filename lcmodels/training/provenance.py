"""The provenance of a result: its model, data and assumptions. Every page, report, workbook and JSON shows the same."""

from collections import Counter
from typing import Any

import numpy as np
from msgspec import Struct, structs

from lcmodels.formatting import format_count, format_percent, format_truncated_list
from lcmodels.loans.book import Book, DropReason
from lcmodels.loans.dates import format_month, get_current_month, get_listing_months
from lcmodels.models.registry import MODEL_SPECS
from lcmodels.resources import __version__
from lcmodels.training.bundle import ModelBundle

_STALE_MONTHS = 24  # From this gap between a model's newest loan and the loans that it scores, results warn.
_CHECKSUM_DIGITS = 8


class Provenance(Struct, frozen=True, kw_only=True):
    """The inputs of a result. A field is None, or empty, where it does not apply. The fields are JSON keys."""

    model: str | None = None  # A registry name or a score column; None for all of a file's models.
    model_file: str | None = None
    model_checksum: str | None = None  # The SHA-256 in the model file's manifest.
    data_through: str | None = None  # The issue month of the model's newest training loan.
    files: list[str] = []
    tape_date: str | None = None
    treasury_yield: float | None = None  # The 3-year yield that the scores assume; the mean if it varies by loan.
    treasury_source: str | None = None  # Its date or origin, such as "2025-07" or "as given".
    rows_left_out: dict[str, int] = {}  # By reason.
    simulated: bool = False  # Whether the loans of files are.
    model_simulated: bool = False  # Whether the model's training loans were.
    lcmodels_version: str = __version__

    @classmethod
    def from_inputs(
        cls,
        bundle: ModelBundle | None = None,
        model: str | None = None,
        book: Book | None = None,
        *,
        tape_date: str | None = None,
        treasury_yield: float | None = None,
        treasury_source: str | None = None,
    ) -> Provenance:
        """Describe a result of bundle's named model on book.

        Args:
            model: A model of bundle, or else a score column. None is all of bundle's models.
            book: None if the result is on the model file's own loans.
            tape_date: Default: the book's latest snapshot or, for a listing, its latest listing month.
        """
        newest_month = _get_newest_training_month(bundle, model) if bundle else None
        model_simulated = bool(bundle and bundle.evaluation.simulated)
        return cls(
            model=model,
            model_file=(bundle.file_name or "not saved") if bundle else None,
            model_checksum=(bundle.checksum or None) if bundle else None,
            data_through=None if newest_month is None else format_month(newest_month),
            files=book.file_names if book else bundle.evaluation.files if bundle else [],
            tape_date=tape_date or (_get_tape_date(book) if book else None),
            treasury_yield=None if treasury_yield is None or np.isnan(treasury_yield) else float(treasury_yield),
            treasury_source=treasury_source,
            rows_left_out=_count_rows_left_out(book) if book else {},
            simulated=book.simulated if book else model_simulated,
            model_simulated=model_simulated,
        )

    @property
    def line(self) -> str:
        """The provenance as one line, for a page or a terminal."""
        parts = [
            self._describe_model(_CHECKSUM_DIGITS),
            self.data_through and f"{self._training_label} {self.data_through}",
            self.tape_date and f"Tape of {self.tape_date}",
            self.treasury_yield is not None and f"Scored at a 3-year Treasury yield of {self._treasury_description}",
            self.rows_left_out and f"{format_count(sum(self.rows_left_out.values()), 'row')} left out",
            self.simulated and "Simulated loans",
            f"lcmodels {self.lcmodels_version}",
        ]
        return " · ".join(str(part) for part in parts if part)

    @property
    def block(self) -> dict[str, str]:
        """The provenance by display label, for a report or a workbook."""
        left_out = "; ".join(f"{count:,}: {reason}" for reason, count in self.rows_left_out.items())
        block = {
            "Model": self._describe_model(0),
            "Model checksum": self.model_checksum,
            self._training_label: self.data_through,
            "Simulated loans": "Yes" if self.simulated else None,
            "Files": format_truncated_list(self.files, 20),
            "Tape date": self.tape_date,
            "Scored at 3-year Treasury yield": None if self.treasury_yield is None else self._treasury_description,
            "Rows left out": left_out or "No rows",
            "lcmodels version": self.lcmodels_version,
        }
        return {label: text for label, text in block.items() if text}

    def to_json(self) -> dict[str, Any]:
        """Return the value of a JSON output's "provenance" key."""
        return structs.asdict(self)

    @property
    def _training_label(self) -> str:
        return f"Trained on {'simulated ' if self.model_simulated else ''}loans through"

    @property
    def _treasury_description(self) -> str:
        return format_percent(self.treasury_yield, 2) + (f" ({self.treasury_source})" if self.treasury_source else "")

    def _describe_model(self, checksum_digits: int) -> str:
        if self.model_file is None:
            return f"Score column {self.model}" if self.model else ""
        checksum = (self.model_checksum or "")[:checksum_digits]
        file_text = f"{self.model_file}, {checksum}" if checksum else self.model_file
        return f"{MODEL_SPECS[self.model].title if self.model in MODEL_SPECS else 'Model file'} ({file_text})"


def get_stale_model_warnings(bundle: ModelBundle, model: str, book: Book) -> list[str]:
    """Return a warning if the model's newest loan is years older than the median loan of book.

    An undated listing is taken to be today's.
    """
    if book.kind == "table" or (newest_month := _get_newest_training_month(bundle, model)) is None:
        return []
    months = get_listing_months(book.loans)
    if (is_dated := np.isfinite(months)).any():
        gap, subject = float(np.median(months[is_dated])) - newest_month, "these loans"
    elif book.kind == "listing":
        gap, subject = get_current_month() - newest_month, "today"
    else:
        return []
    if gap < _STALE_MONTHS:
        return []
    return [
        f"The model's newest training loan is from {format_month(newest_month)}, {gap / 12:.0f} years before "
        f"{subject}. Train it on more recent loans if you can."
    ]


def _get_newest_training_month(bundle: ModelBundle, model: str | None) -> float | None:
    is_production = model not in bundle.model_names or bundle.get_ranking_pipeline(model) is bundle.production_pipeline
    months = ((is_production and bundle.production_keys) or bundle.training_keys).months
    return float(np.nanmax(months)) if np.isfinite(months).any() else None


def _get_tape_date(book: Book) -> str | None:
    if snapshots := [file.snapshot for file in book.files if file.snapshot]:
        return max(snapshots)
    months = get_listing_months(book.loans)
    return format_month(np.nanmax(months)) if book.kind == "listing" and np.isfinite(months).any() else None


def _count_rows_left_out(book: Book) -> dict[str, int]:
    counts = Counter({"a repeated loan": book.repeated_count})
    for file in book.files:
        counts.update(
            {str(reason): count for reason, count in file.rows_left_out.items() if reason != DropReason.BLANK}
        )
    return dict(+counts)
