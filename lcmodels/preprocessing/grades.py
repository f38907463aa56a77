"""Recoding a book's grades to the scale of the lender that a model was trained with. Models read category codes."""

import numpy as np
import pandas as pd

from lcmodels.loans.book import append_columns
from lcmodels.loans.lenders.lender import Lender
from lcmodels.preprocessing.variables import GRADE_COLUMNS


def recode_grades_by_name(loans: pd.DataFrame, model_lender: Lender) -> pd.DataFrame:
    """Recode for the same lender, whose mapping may have changed. A grade outside the scale becomes missing."""
    recoded = {
        column: loans[column].array.set_categories(scale, ordered=True)
        for column, scale in _get_scales(model_lender).items()
        if column in loans
    }
    return append_columns(loans.drop(columns=list(GRADE_COLUMNS), errors="ignore"), recoded)


def recode_grades_by_rank(loans: pd.DataFrame, model_lender: Lender) -> pd.DataFrame:
    """Recode for another lender: map each grade to the one at the same relative rank, and drop sub-grades."""
    ungraded, scale = loans.drop(columns=list(GRADE_COLUMNS), errors="ignore"), model_lender.grades
    if "grade" not in loans or not scale:
        return ungraded
    codes, grade_count = loans["grade"].cat.codes.to_numpy(int), len(loans["grade"].cat.categories)
    codes = np.where(codes < 0, -1, (codes + 0.5) * len(scale) // grade_count).astype(int)
    return append_columns(ungraded, {"grade": pd.Categorical.from_codes(codes, list(scale), ordered=True)})


def count_unknown_grades(loans: pd.DataFrame, model_lender: Lender) -> dict[str, pd.Series]:
    """Return, per column, the loan count of each name outside the scale. A loan is counted in one column only."""
    recoded, counts = recode_grades_by_name(loans[loans.columns.intersection(list(GRADE_COLUMNS))], model_lender), {}
    is_ungraded = recoded.isna().all(axis=1)
    for column in recoded.columns:
        is_unknown = is_ungraded if column == "grade" else recoded[column].isna() & ~is_ungraded
        if (by_name := loans[column][is_unknown].value_counts(sort=False)).any():
            counts[column] = by_name[by_name > 0]
    return counts


def _get_scales(lender: Lender) -> dict[str, list[str]]:
    scales = {"grade": lender.grades, "sub_grade": lender.sub_grades}
    return {column: list(scale) for column, scale in scales.items() if scale}
