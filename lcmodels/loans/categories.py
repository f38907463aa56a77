"""Parsers that give a cell's text one canonical spelling. Each returns None for text that is invalid in its column."""

import re
import unicodedata
from collections.abc import Callable
from functools import partial

from lcmodels.loans.aliases import LATE_WORD
from lcmodels.loans.columns import normalize_name
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.units import UNIT_FACTORS

TERM_RANGE = (3, 120)  # months; a mapping that states the unit may also have terms of 1 or 2
CURRENCY_BY_SYMBOL = {"€": "EUR", "£": "GBP", "$": "USD"}
EMPLOYMENT_LENGTHS = ["< 1 year", "1 year", *(f"{years} years" for years in range(2, 10)), "10+ years"]
NOT_STATED = "not stated"
EMPLOYMENT_LENGTH_ORDER = [*EMPLOYMENT_LENGTHS, NOT_STATED]
STATES = re.findall(
    "..",
    "AKALARAZCACOCTDCDEFLGAHIIAIDILINKSKYLAMAMDMEMIMNMOMSMTNCNDNENHNJNMNVNYOHOKORPARISCSDTNTXUTVAVTWAWIWVWY"
    "AAAEAPASGUMPPRVI",
)
_STATE_BY_NORMALIZED_NAME = {normalize_name(state): state for state in STATES}
_PURPOSE_SYNONYMS = {
    "credit_card_refinancing": "credit_card",
    "car_financing": "car",
    "business": "small_business",
    "home_buying": "house",
    "home_down_payment": "house",
    "medical_expenses": "medical",
    "moving_and_relocation": "moving",
    "green_loan": "renewable_energy",
    "renewable_energy_financing": "renewable_energy",
    "wedding_expenses": "wedding",
    "learning_and_training": "educational",
}


def normalize_whitespace(text: str) -> str:
    """Return text in Unicode form NFKC, with single spaces and no replacement characters."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\ufffd", " ").split())


def normalize_keyword(text: str) -> str:
    """Return a lender's word or code without case, spacing or a final period. A+ and A- stay distinct; 1.0 is 1."""
    return re.sub(r"(?<=\d)[.,]0+$|[\s_()]|(?<=\w)-(?=\w)|(?<=[^\W\d])\.$", "", text.casefold())


def normalize_category(text: str) -> str:
    """Return a value of a custom category in lower case, with a code such as 1.0 written as 1."""
    return re.sub(r"(?<=\d)\.0+$", "", text.casefold())


def normalize_punctuation(text: str) -> str:
    """Return text with ASCII dashes and apostrophes, and without a final period."""
    return text.translate(str.maketrans("\u2013\u2014\u2018\u2019", "--''")).removesuffix(".")


def make_grade_parser(lender: Lender, name: str) -> Callable[[str], str | None]:
    """Return a parser of the lender's column `name`: "grade" or "sub_grade". The former accepts sub-grades too."""
    value_by_word = {sub_grade: sub_grade for sub_grade in lender.sub_grades}
    if name == "grade":
        value_by_word = {
            sub_grade: lender.grades[index // lender.sub_grades_per_grade]
            for index, sub_grade in enumerate(lender.sub_grades)
        }
        value_by_word |= {grade: grade for grade in lender.grades}
    value_by_keyword = {normalize_keyword(word): value for word, value in value_by_word.items()}
    return lambda text: value_by_keyword.get(normalize_keyword(text))


def parse_term(text: str, months_per_unit: float = 1) -> int | None:
    """Return a term as a positive whole number of months. A bare number is multiplied by months_per_unit.

    A term in days is rounded to the nearest month, and to at least 1.
    """
    if not (duration := _parse_duration(text, months_per_unit)) or not (months := duration[0]):
        return None
    if duration[1] < 1:
        return max(round(months), 1)
    return round(months) if abs(months - round(months)) < 0.05 and round(months) > 0 else None


def parse_remaining_term(text: str, months_per_unit: float = 1) -> int | None:
    """Return the months to maturity, rounded. A loan past maturity, shown as negative or as "Late", has 0."""
    if re.fullmatch(rf"(?i){LATE_WORD}|-\d+([.,]\d*)?", text):
        return 0
    return round(duration[0]) if (duration := _parse_duration(text, months_per_unit)) else None


def _parse_duration(text: str, months_per_unit: float) -> tuple[float, float] | None:
    """Return the months in text, such as "36" or "3 years", and the months per unit in which it is written."""
    if not (match := re.fullmatch(r"(\d{1,4}(?:[.,]\d*)?)[ _-]?(?:([ymd])[a-z]*)?\.?", text.lower())):
        return None
    factor = UNIT_FACTORS[{"y": "years", "m": "months", "d": "days"}[match[2]]] if match[2] else months_per_unit
    return float(match[1].replace(",", ".")) * factor, factor


def parse_currency(text: str) -> str | None:
    """Return the ISO 4217 code for a code or a symbol."""
    return text.upper() if re.fullmatch("[A-Za-z]{3}", text) else CURRENCY_BY_SYMBOL.get(text)


def parse_score_bound(text: str, is_upper: bool) -> str:
    """Return one bound of a range of credit scores such as 700-719, 820+ or <600. Any other text is unchanged."""
    if not re.fullmatch(r"< ?\d{3}|\d{3} ?(\+|[-–] ?\d{3})", text):
        return text
    bounds = re.findall(r"\d{3}", text)
    if text.startswith("<"):
        return str(int(bounds[0]) - (1 if is_upper else 20))
    return bounds[-1 if is_upper else 0]


def parse_employment_length(text: str, in_months: bool) -> str | None:
    """Return one of EMPLOYMENT_LENGTHS. A bare number counts months if in_months, and otherwise years."""
    match = re.fullmatch(r"(< ?|less than )?(\d{1,3})(?:[.,]\d*)?\+? ?(y[a-z]*)?\.?", text.lower())
    if not match:
        return None
    years = 0 if match[1] else int(match[2]) // (12 if in_months and not match[3] else 1)
    return EMPLOYMENT_LENGTHS[min(years, 10)]


def _parse_zip_code(text: str) -> str | None:
    match = re.fullmatch(r"(\d{3})(xx|\d\d)?", text.lower())
    return f"{match[1]}xx" if match else None


def _parse_open_category(synonyms: dict[str, str], text: str) -> str | None:
    """Return text in snake_case, or its synonym. A number or date is invalid, as it belongs to another column."""
    words = re.findall(r"[^\W_]+", text.lower())
    if not words or any(word.isdigit() for word in words):
        return None
    category = "_".join(words)
    return synonyms.get(category, category)


CATEGORY_PARSERS: dict[str, Callable[[str], str | None]] = {
    "addr_state": lambda text: _STATE_BY_NORMALIZED_NAME.get(normalize_name(text)),
    "zip_code": _parse_zip_code,
    "currency": parse_currency,
    "hardship_flag": lambda text: "Y" if normalize_keyword(text) in ("y", "yes", "true", "1") else "N",
    "purpose": partial(_parse_open_category, _PURPOSE_SYNONYMS),
    "home_ownership": partial(_parse_open_category, {"any": "other"}),
    "application_type": partial(_parse_open_category, {"joint_app": "joint", "direct_pay": "individual"}),
    "disbursement_method": partial(_parse_open_category, {"directpay": "direct_pay"}),
}
