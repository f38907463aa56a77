"""The JSON format of an order that is marked as bought. docs/orders.md describes it, and tests/frozen pins it."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import pandas as pd
from msgspec import Meta, Struct

from lcmodels.exceptions import InputError
from lcmodels.loans.columns import COLUMNS, Unit
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.purchase import Purchase

FORMAT_VERSION = 1
_POSITIVE_COLUMNS = ["amount", "loan_amnt", "term"]
_COLUMN_TYPES_BY_UNIT = {Unit.ID: "text", Unit.DATE: "month", Unit.CATEGORY: "category"}


class StoredColumn(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """One column of the loans. A missing value is null, and an infinite number is "inf"."""

    type: Literal["text", "month", "category", "float32", "float64"]
    values: list[float | str | None]
    order: list[str] | None = None  # The levels of an ordered category.


class PurchaseFile(Struct, forbid_unknown_fields=True):
    """The content of a purchase file. The other fields are those of Purchase."""

    format: Literal[1]
    bought_on: date
    price: Annotated[float, Meta(gt=0)]
    fee: float | None
    predicted_return: float | None
    prediction_interval: tuple[float, float] | None
    listing_files: list[str]
    simulated: bool
    provenance: dict[str, str]
    lender: Lender
    loans: dict[str, StoredColumn]


_SHARED_FIELDS = [name for name in PurchaseFile.__struct_fields__ if name not in ("format", "loans")]


def serialize_purchase(purchase: Purchase) -> bytes:
    """Return purchase as JSON."""
    columns = {str(name): _encode_column(column) for name, column in purchase.loans.items()}
    fields = {name: getattr(purchase, name) for name in _SHARED_FIELDS}
    return msgspec.json.encode(PurchaseFile(format=1, loans=columns, **fields))


def read_purchase_file(path: Path) -> Purchase:
    """Read a purchase file. Raise InputError, with its path, if it is damaged or from a newer version."""
    try:
        document = msgspec.json.decode(path.read_bytes(), type=dict)
        if (version := document.get("format", 0)) <= FORMAT_VERSION:
            content = msgspec.convert(document, PurchaseFile)
            loans = pd.DataFrame({name: _decode_column(name, column) for name, column in content.loans.items()})
            _validate_loans(loans)
            return Purchase(loans=loans, **{name: getattr(content, name) for name in _SHARED_FIELDS})
    except (OSError, msgspec.DecodeError, ValueError, TypeError) as error:
        raise InputError(
            f"The bought order {path} is damaged ({error}), so your holdings are incomplete. Nothing was changed. "
            "Restore the file from a backup, or move it out of that directory to continue without its loans."
        ) from error
    raise InputError(
        f"The bought order {path} has format {version}, from a newer lcmodels; this one reads format "
        f"{FORMAT_VERSION}. Nothing was changed. Upgrade lcmodels to use your holdings."
    )


def _encode_column(column: pd.Series) -> StoredColumn:
    dtype = column.dtype
    if pd.api.types.is_numeric_dtype(dtype):
        numbers = column.to_numpy(np.float32 if dtype == np.float32 else np.float64)
        # Through text, so that the float32 0.1235 is not written as 0.12349999696.
        values = [str(number) if np.isinf(number) else float(str(number)) for number in numbers]
        return StoredColumn("float32" if dtype == np.float32 else "float64", list(values))
    texts: list[Any] = [None if pd.isna(value) else str(value) for value in column]
    if isinstance(dtype, pd.CategoricalDtype):
        return StoredColumn("category", texts, list(dtype.categories) if dtype.ordered else None)
    return StoredColumn("month" if isinstance(dtype, pd.PeriodDtype) else "text", texts)


def _decode_column(name: str, column: StoredColumn) -> Any:
    expected = _COLUMN_TYPES_BY_UNIT.get(COLUMNS[name].unit, "float") if name in COLUMNS else ""
    if not column.type.startswith(expected):
        raise ValueError(f"the column {name} has the type {column.type}; expected {expected}")
    if column.type in ("float32", "float64"):
        return np.array(column.values, dtype=object).astype(column.type)
    texts = pd.array(msgspec.convert(column.values, list[str | None]), "str")
    if column.type == "category":
        categorical = pd.Categorical(texts)
        return categorical if column.order is None else categorical.set_categories(column.order, ordered=True)
    return pd.PeriodIndex(texts, freq="M").array if column.type == "month" else texts


def _validate_loans(loans: pd.DataFrame) -> None:
    if missing_names := [
        name for name in ("id", "int_rate", "expected_return", *_POSITIVE_COLUMNS) if name not in loans
    ]:
        raise ValueError(f"it has no column {missing_names[0]}")
    if loans.empty or loans["id"].hasnans:
        raise ValueError("it has no loans, or a loan without an id")
    for name in [*_POSITIVE_COLUMNS, "int_rate"]:
        numbers = loans[name].to_numpy(float)
        if not (np.isfinite(numbers) & (numbers >= 0 if name == "int_rate" else numbers > 0)).all():
            raise ValueError(f"the column {name} has a missing or impossible value")
