"""A lender: everything that differs between two sources of loans."""

from typing import Literal

from msgspec import Struct, field

from lcmodels.finance.servicing import Servicing

type ColumnUse = Literal["number", "category", "unused"]


class ColumnSource(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Where a column is in the lender's files, and its unit there. Every name is a column name in those files."""

    column_name: str = field(name="heading")
    unit: str | None = None  # a key of UNIT_FACTORS; if None, percent or fraction is inferred from the values
    plus: tuple[str, ...] = ()  # columns to add
    minus: tuple[str, ...] = ()  # columns to subtract
    fallback: str | None = None  # a column that fills the missing values
    requires: str | None = field(name="beside", default=None)  # applies only to files that also have this column

    @property
    def required_names(self) -> tuple[str, ...]:
        """The columns that a file must have for this source to apply."""
        return (self.column_name, *self.plus, *self.minus, *filter(None, [self.fallback, self.requires]))


class StatusWords(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The lender's words for each status of a loan."""

    paid: tuple[str, ...] = ()
    charged_off: tuple[str, ...] = ()
    current: tuple[str, ...] = ()
    grace: tuple[str, ...] = ()  # up to 15 days late
    late: tuple[str, ...] = ()  # 16 to 30 days late
    very_late: tuple[str, ...] = ()  # over 30 days late
    never_issued: tuple[str, ...] = ()  # cancelled or withdrawn; these rows are dropped and counted
    off_policy: tuple[str, ...] = ()  # outside the credit policy; these rows are dropped and counted


class Lender(Struct, frozen=True, forbid_unknown_fields=True):
    """A lender's grades and fees, and the names in its files. It is stored as a mapping: see mapping_file."""

    name: str
    servicing: Servicing
    grades: tuple[str, ...] = ()  # safest first; empty if the lender has none
    sub_grades: tuple[str, ...] = ()  # the same number for each grade
    grade_label: str = "grade"  # the lender's term for its finest grade
    # Keyed by a name of the column table or of other_columns. Of several sources, the first that a file has is read.
    columns: dict[str, str | ColumnSource | tuple[str | ColumnSource, ...]] = {}
    statuses: StatusWords = StatusWords()  # if empty, the strict aliases of loans/statuses.py apply
    other_columns: dict[str, ColumnUse] = {}  # custom columns; any use but "unused" declares it known at listing
    words: dict[str, dict[str, str]] = {}  # by column, the replacement for a word or code; "" is a missing value
    codes_for_blank: tuple[float, ...] = ()  # sentinel numbers that mean missing, in columns about the borrower
    codes_for_zero: tuple[float, ...] = ()  # sentinel numbers that mean 0, in the same columns
    usual_names: bool = False  # the strict aliases of columns and statuses apply too
    layouts_vary: bool = False  # a file need not have every mapped column
    signatures: tuple[str, ...] = ()  # with layouts_vary, any one of these columns identifies the lender's files
    currency: str = "USD"  # the ISO 4217 code of every amount
    rate_range: tuple[float, float] | None = None  # annual fractions accepted with no instalment to confirm them
    unsettled: tuple[str, ...] = ()  # the mapping is refused until each of these is mapped or removed from the list

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def grade_title(self) -> str:
        """The lender's name and its term for the finest grade, such as "Prosper rating"."""
        return f"{self.name} {self.grade_label}"

    @property
    def sub_grades_per_grade(self) -> int:
        """The number of sub-grades in each grade; 0 if the lender has none."""
        return len(self.sub_grades) // max(len(self.grades), 1)

    @property
    def custom_features(self) -> dict[str, ColumnUse]:
        """The custom columns that may be features."""
        return {name: use for name, use in self.other_columns.items() if use != "unused"}

    @property
    def missing_fields(self) -> list[str]:
        """The essential columns that are neither mapped nor derivable from those that are."""
        names = set(self.columns)
        is_available = {
            "loan_amnt": bool(names & {"loan_amnt", "funded_amnt", "out_prncp"}),
            "term": "term" in names or {"remaining_term", "out_prncp"} <= names or {"issue_d", "maturity_d"} <= names,
            "int_rate": "int_rate" in names,
            "loan_status": bool(names & {"loan_status", "out_prncp"}) or not names & {"total_pymnt", "total_rec_int"},
        }
        return [name for name in is_available if not is_available[name] and not self.usual_names]

    def has_same_terms(self, other: Lender) -> bool:
        """Return whether the two lenders differ at most in how their files are written."""
        names = ("name", "servicing", "grades", "sub_grades", "currency")
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def get_column_name(self, name: str) -> str:
        """Return the file's name for the column `name`, by its preferred source; "" if it is not mapped."""
        return next((source.column_name for source in self.get_column_sources(name)), "")

    def get_column_sources(self, name: str) -> list[ColumnSource]:
        """Return the sources of the column `name`, in order of preference."""
        entry = self.columns.get(name, name if name in self.custom_features else ())
        sources = entry if isinstance(entry, tuple) else (entry,)
        return [ColumnSource(source) if isinstance(source, str) else source for source in sources]
