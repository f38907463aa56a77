"""TF-IDF features of a borrower's text, over an allow-list of words that identify nobody."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from msgspec import Struct
lazy from sklearn.feature_extraction.text import CountVectorizer

from lcmodels.arrays import Array
from lcmodels.loans.dates import to_month_numbers

_MIN_DOCUMENT_COUNT = 30  # for a word to enter the vocabulary
_MAX_VOCABULARY_SIZE = 80
# Precedes each entry of a description. The author is "Borrower" or, in early loans, a number.
_ENTRY_HEADER = re.compile(r"(?:Borrower|\d+) added on (\d\d?)/\d\d?/(?:\d\d)?(\d\d)\b")


class Vocabulary(Struct):
    """Words with their inverse document frequencies."""

    words: list[str]
    idf: list[float]

    def compute_tf_idf(self, texts: pd.Series) -> Array:
        """Return weights of shape (words, loans). Each column has norm 1, or 0 if the text has none of the words."""
        weights = _count_words(texts, self.words) * np.array(self.idf)[:, None]
        return weights / np.maximum(np.linalg.norm(weights, axis=0), 1e-12)


def fit_vocabulary(texts: pd.Series) -> Vocabulary:
    """Return the most frequent words of the allow-list. Any other word is never stored, however frequent it is."""
    words = _load_allowed_words()
    document_counts = np.count_nonzero(_count_words(texts, words), axis=1)
    indices = np.argsort(-document_counts, kind="stable")[:_MAX_VOCABULARY_SIZE]
    indices = np.sort(indices[document_counts[indices] >= _MIN_DOCUMENT_COUNT])
    idf = np.log((1 + len(texts)) / (1 + document_counts[indices])) + 1
    return Vocabulary([words[index] for index in indices], idf.tolist())


def extract_pre_issue_description(loans: pd.DataFrame) -> pd.Series:
    """Return each description's entries that are dated before the issue month; all of them if the loan is not issued.

    Borrowers could add entries after issue. Files have no day of issue, so an entry from that month may be too late,
    as may an undated one.
    """
    texts = loans["desc"].fillna("")
    months = to_month_numbers(loans["issue_d"]) if "issue_d" in loans else np.full(len(loans), np.nan)
    return pd.Series([text and _join_entries_before(text, month) for text, month in zip(texts, months, strict=True)])


def _join_entries_before(text: str, issue_month: float) -> str:
    if np.isnan(issue_month):
        return _ENTRY_HEADER.sub(" ", text)
    _undated, *fields = _ENTRY_HEADER.split(text)
    entries = zip(fields[0::3], fields[1::3], fields[2::3], strict=True)
    return " ".join(body for month, year, body in entries if 12 * (2000 + int(year) - 1970) + int(month) <= issue_month)


@cache
def _load_allowed_words() -> list[str]:
    lines = Path(__file__).with_name("common_words.txt").read_text(encoding="utf-8").splitlines()
    return sorted({word for line in lines if not line.startswith("#") for word in line.split()})


def _count_words(texts: pd.Series, words: list[str]) -> Array:
    codes, distinct_texts = pd.factorize(texts.fillna(""))
    return CountVectorizer(vocabulary=words, dtype=np.int16).transform(distinct_texts)[codes].toarray().T
