"""The widgets that edit one part of a mapping each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st
from msgspec import structs

from lcmodels.formatting import capitalize_first, format_count
from lcmodels.io.inference import corrections
from lcmodels.io.inference.fields import FIELD_ORDER, FieldAssessment, FieldStatus
from lcmodels.io.inference.names import CURRENCY_CODES
from lcmodels.io.inference.statuses import STATUS_LABELS, get_status_keys
from lcmodels.io.inference.tape import Tape
from lcmodels.loans.categories import normalize_keyword
from lcmodels.loans.columns import get_column_label
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.units import UNSETTLED_UNIT, get_allowed_units
from lcmodels.ui import text
from lcmodels.ui.choices import bind_widget, persist_widget

_NO_COLUMN = "Not in this file"
_UNIT_LABELS = {"": "as written", "dollars": "currency units", UNSETTLED_UNIT: "an unknown unit"}


@dataclass(frozen=True)
class MappingControls:
    """Widgets that show lender beside tape, and call on_change with the edited Lender."""

    lender: Lender
    tape: Tape
    on_change: Callable[[Lender], None]

    def update(self, **fields: Any) -> None:
        """Report lender with `fields` replaced."""
        self.on_change(structs.replace(self.lender, **fields))

    def draw_open_fields(self, assessments: Mapping[str, FieldAssessment]) -> None:
        """Draw a column selector for each field that is open or contradicted, except for status words."""
        for name, assessment in assessments.items():
            is_status_question = name == "loan_status" and name in self.lender.columns
            if assessment.status in (FieldStatus.OPEN, FieldStatus.CONTRADICTED) and not is_status_question:
                with st.container(horizontal=True, vertical_alignment="bottom"):
                    self._draw_column_selector(name, get_column_label(name), f"mapping {name}")
                text.show_caption(f"{assessment}.")

    def draw_field_editor(self) -> None:
        """Draw a selector of any field, and of its column and unit."""
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = persist_widget(st.selectbox)(
                "Correct a meaning", FIELD_ORDER, format_func=get_column_label, key="mapping meaning", width=260
            )
            self._draw_column_selector(name, "Its column", "mapping")

    def _draw_column_selector(self, name: str, label: str, key_prefix: str) -> None:
        lender, column_name = self.lender, self.lender.get_column_name(name)
        column_names = {_NO_COLUMN: None} | {
            f"{other}   ({_format_examples(self.tape, other) or 'empty'})": other for other in self.tape.columns
        }
        unmapped_option = None if name in (*lender.missing_fields, *lender.unsettled) else _NO_COLUMN
        selected = next((option for option, other in column_names.items() if other == column_name), unmapped_option)

        def set_column(option: str | None) -> None:
            self.on_change(corrections.set_column(lender, self.tape, name, column_names[option or _NO_COLUMN]))

        bind_widget(st.selectbox, selected, set_column)(
            label, list(column_names), index=None, placeholder="Choose a column", key=f"{key_prefix} column", width=440
        )
        if column_name and (units := get_allowed_units(name)):
            unit = lender.get_column_sources(name)[0].unit or ""
            bind_widget(
                st.selectbox,
                None if unit == UNSETTLED_UNIT else unit,
                lambda unit: self.on_change(corrections.set_unit(lender, name, unit or None)),
            )(
                "Its unit",
                ["", *units],
                index=None,
                format_func=lambda unit: _UNIT_LABELS.get(unit, unit),
                placeholder="Choose a unit",
                key=f"{key_prefix} unit",
                width=200,
            )

    def draw_status_words(self, row_counts: Mapping[str, int]) -> None:
        """Draw a selector of each word's meaning, in an expander that is open while a word has none."""
        keys = {normalize_keyword(word): key for word, key in get_status_keys(self.lender).items()}
        has_unknown_word = any(normalize_keyword(word) not in keys for word in row_counts)
        with persist_widget(st.expander)("Status words", expanded=has_unknown_word, key="mapping statuses"):
            with st.container(horizontal=True):
                for index, (word, row_count) in enumerate(row_counts.items()):
                    self.draw_status_word(word, row_count, keys.get(normalize_keyword(word)), f"mapping status {index}")
            text.show_caption("Only plain words are proposed. Days past due, if mapped, make a current loan late.")

    def draw_status_word(self, word: str, row_count: int, status_key: str | None, key: str) -> None:
        """Draw the selector of one word's meaning. status_key is its current list in StatusWords."""
        bind_widget(
            st.selectbox, status_key, lambda new: self.on_change(corrections.set_status(self.lender, word, new))
        )(
            text.escape_markdown(f"{word} ({format_count(row_count, 'row')})"),
            list(STATUS_LABELS),
            index=None,
            format_func=lambda option: STATUS_LABELS.get(option, option),
            placeholder="What does it mean?",
            key=key,
            width=240,
        )

    def draw_currency(self) -> None:
        """Draw the selector of the currency."""
        bind_widget(st.selectbox, self.lender.currency, lambda code: self.update(currency=code))(
            "Currency", list(dict.fromkeys([*CURRENCY_CODES, self.lender.currency])), key="mapping currency", width=110
        )

    def draw_grade_order(self) -> None:
        """Draw the input of the grades' order."""

        def set_order(typed: str) -> None:
            grades = [grade.strip() for grade in typed.split(",") if grade.strip()]
            self.on_change(corrections.set_grade_order(self.lender, grades))

        with persist_widget(st.expander)("Order of the grades", key="mapping grades"):
            bind_widget(st.text_input, ", ".join(self.lender.grades), set_order)(
                "Grades, the safest first", key="mapping order"
            )
            text.show_caption("The order is proposed from the grades' interest rates.")

    def draw_fee(self) -> None:
        """Draw the inputs of the servicing fee."""
        servicing = self.lender.servicing

        def set_servicing(field: str, value: float) -> None:
            self.update(servicing=structs.replace(servicing, **{field: value}))

        def draw_percentage(field: str, label: str) -> None:
            percentage = round(100.0 * getattr(servicing, field), 6)
            bind_widget(st.number_input, percentage, lambda typed: set_servicing(field, round(typed / 100, 8)))(
                label, 0.0, 20.0, step=0.25, key=f"mapping {field}", width=220
            )

        with persist_widget(st.expander)("Fee", key="mapping fee"):
            with st.container(horizontal=True):
                draw_percentage("payment_fee", "% of each payment")
                draw_percentage("balance_fee", "% a year of the balance")
                bind_widget(
                    st.number_input,
                    servicing.free_payoff_months,
                    lambda typed: set_servicing("free_payoff_months", typed),
                )("Months of fee-free payoff", 0, 120, key="mapping free months", width=220)
            text.show_caption("A tape does not tell its fee, so LendingClub's is proposed: 1% of each payment.")

    def draw_other_columns(self) -> None:
        """Draw the unmapped columns, and the selector of those that become features."""
        lender, tape = self.lender, self.tape
        options = [name for name in lender.other_columns if name in tape.columns and tape.columns[name].examples]
        with persist_widget(st.expander)("Other columns", key="mapping others"):
            bind_widget(
                st.multiselect,
                [name for name in lender.custom_features if name in options],
                lambda names: self.on_change(corrections.set_custom_features(lender, tape, names)),
            )(
                "Known at listing",
                options,
                placeholder="None: models see none of these",
                select_all=False,
                key="mapping own",
            )
            text.show_caption(
                "Models learn from a column only if you mark it. Mark none that changed after the loan was made."
            )
            rows = [(name, _format_examples(tape, name)) for name in options]
            text.draw_table(pd.DataFrame(rows, columns=["Column", "Sample values"]), is_text=True)


def build_columns_table(
    lender: Lender, tape: Tape | None = None, assessments: Mapping[str, FieldAssessment] = {}
) -> pd.DataFrame:
    """Return a row for each field that is mapped or assessed. With tape, it has sample values and the status."""
    rows = []
    for name in (name for name in FIELD_ORDER if name in lender.columns or name in assessments):
        row = {"Meaning": get_column_label(name), "Column": ""}
        for source in lender.get_column_sources(name)[:1]:
            expression = " − ".join([" + ".join([source.column_name, *source.plus]), *source.minus])
            has_unit = source.unit not in (None, "dollars")
            row["Column"] = (
                f"{expression}, in {_UNIT_LABELS.get(source.unit or '', source.unit)}" if has_unit else expression
            )
        if tape:
            row["Sample values"] = _format_examples(tape, lender.get_column_name(name)) if row["Column"] else ""
            row["Status"] = capitalize_first(str(assessments[name]))
        rows.append(row)
    return pd.DataFrame(rows)


def _format_examples(tape: Tape, column_name: str) -> str:
    return "  ·  ".join(tape.columns[column_name].examples) if column_name in tape.columns else "not in this file"
