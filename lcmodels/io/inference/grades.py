"""Proposing the order of a tape's grades from their names and interest rates."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
from msgspec import structs

from lcmodels.io.inference.tape import Tape
from lcmodels.io.inference.values import MAX_CATEGORY_COUNT
from lcmodels.loans.lenders.lender import Lender

_SUB_GRADE = r"^(\D+?)(\W?\d)$"  # such as B3


def propose_grades(lender: Lender, tape: Tape) -> Lender:
    """Return lender with its grades in order. A column of values such as A1 to G5 becomes the sub-grade.

    A sub-grade column of any other form is used as the grade if there is no grade column, and is dropped otherwise.
    """
    column_names = [name for key in ("sub_grade", "grade") if (name := lender.get_column_name(key)) in tape.columns]
    columns = {name: source for name, source in lender.columns.items() if name not in ("grade", "sub_grade")}
    if not column_names:
        return structs.replace(lender, columns=columns, grades=(), sub_grades=(), grade_label="grade")
    rate_name = lender.get_column_name("int_rate")
    complete = tape.read_all_rows(*column_names, *filter(tape.columns.__contains__, [rate_name]))
    rates = pd.Series(
        complete.columns[rate_name].numbers if rate_name in tape.columns else np.nan, range(complete.row_count)
    )
    finest, coarsest = (complete.columns[name].text for name in (column_names[0], column_names[-1]))

    prefixes, suffixes = (finest.str.extract(_SUB_GRADE, group) for group in (1, 2))
    prefix_count, steps = prefixes.drop_nulls().n_unique(), sorted(suffixes.drop_nulls().unique())
    is_sub_grade = prefixes.null_count() == finest.null_count() and min(prefix_count, len(steps)) > 1
    if is_sub_grade and prefix_count * len(steps) <= MAX_CATEGORY_COUNT:
        grades = _sort_grades(prefixes.to_pandas(), rates)
        excess_rates = rates - rates.groupby(prefixes.to_numpy()).transform("mean")
        if excess_rates[(suffixes == steps[0]).fill_null(False).to_numpy()].mean() > 0:
            steps.reverse()
        sub_grades = tuple(grade + step for grade in grades for step in steps)
        columns["sub_grade"] = column_names[0]
        return structs.replace(lender, columns=columns, grades=grades, sub_grades=sub_grades, grade_label="sub-grade")
    columns["grade"] = column_names[-1]
    grades = _sort_grades(coarsest.to_pandas(), rates)
    return structs.replace(lender, columns=columns, grades=grades, sub_grades=(), grade_label="grade")


def _sort_grades(grades: pd.Series, rates: pd.Series) -> tuple[str, ...]:
    """Return the distinct grades in natural order or its reverse if the rates allow it, and else by mean rate."""
    groups = rates.groupby(grades)
    means, counts = groups.mean(), groups.size()
    deviation = np.nan_to_num((rates - groups.transform("mean")).std())

    def is_consistent(order: list[str]) -> bool:
        return not means[order[0]] > means[order[-1]] and not any(
            means[safer] - means[riskier] > 3 * deviation * np.sqrt(1 / counts[safer] + 1 / counts[riskier])
            for safer, riskier in pairwise(order)
        )

    natural = sorted(means.index, key=lambda grade: re.sub(r"\d+", lambda number: number[0].zfill(9), grade))
    by_rate = sorted(natural, key=means.fillna(np.inf).to_dict().__getitem__)
    # Words such as Gold and Silver have no natural order.
    orders = [natural, natural[::-1]] if natural and all(re.fullmatch(r"\w|\D*\d+", grade) for grade in natural) else []
    return tuple(next((order for order in orders if is_consistent(order)), by_rate))
