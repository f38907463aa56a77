"""The questions that make a file readable by a saved mapping: a new status word, a new grade, or which mapping."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st

from lcmodels.exceptions import InputError
from lcmodels.formatting import format_count, format_truncated_list
from lcmodels.io.parsing.layout import AmbiguousLenderError, UnknownWordsError
from lcmodels.loans.lenders.lender import Lender
from lcmodels.ui import actions, text
from lcmodels.ui.choices import persist_widget
from lcmodels.workspace import mappings
lazy from lcmodels.io.inference import new_words
lazy from lcmodels.io.inference.statuses import STATUS_LABELS

_MAX_WORD_COUNT = 20  # With more unknown words, the column holds something else.

type Question = UnknownWordsError | AmbiguousLenderError


def find_question(error: BaseException | None) -> Question | None:
    """Return error, or the error in its chain of causes, if an answer from the user resolves it."""
    if isinstance(error, AmbiguousLenderError):
        return error
    if isinstance(error, UnknownWordsError):
        is_answerable = error.field_name == "loan_status" or _find_new_grade(error) is not None
        return error if is_answerable and len(error.row_counts) <= _MAX_WORD_COUNT else None
    return find_question(error.__cause__) if error else None


@contextmanager
def catch_input_errors() -> Iterator[None]:
    """Catch an InputError that the block raises. Draw its question if it has one, and otherwise its message."""
    try:
        yield
    except InputError as error:
        if question := find_question(error):
            draw_question(question, "files in use")
        else:
            text.show_error(str(error))


def draw_question(question: Question, key_prefix: str, on_cancel: Callable[[], object] | None = None) -> None:
    """Draw the question and a button that saves its answer in the workspace. With on_cancel, draw one to dismiss it."""
    with st.container(border=True):
        if isinstance(question, AmbiguousLenderError):
            save = _draw_lender_question(question, key_prefix)
        elif question.field_name == "loan_status":
            save = _draw_status_question(question, key_prefix)
        else:
            save = _draw_grade_question(question, key_prefix)
        with st.container(horizontal=True):
            actions.draw_action_button(
                "Save and load", lambda: save and save(), f"{key_prefix} answer", type="primary", disabled=save is None
            )
            if on_cancel:
                actions.draw_action_button("Skip this file", on_cancel, f"{key_prefix} cancel")


def _draw_lender_question(error: AmbiguousLenderError, key_prefix: str) -> Callable[[], object] | None:
    """Draw the selector, and return the action that saves the answer, or None until there is one."""
    text.draw_section_heading(text.escape_markdown(f"Which lender is {error.file_name} from?"))
    text.show_caption("Its columns fit each of these saved mappings. The choice is kept for this file.")
    name = persist_widget(st.selectbox)(
        "Its mapping",
        sorted(lender.name for lender in error.lenders),
        index=None,
        placeholder="Choose a mapping",
        key=f"{key_prefix} mapping of {error.file_name}",
        width=320,
    )
    path = error.path
    return None if name is None or path is None else lambda: mappings.assign_lender(path, name)


def _draw_status_question(error: UnknownWordsError, key_prefix: str) -> Callable[[], object] | None:
    """Draw a selector for each word, and return the action that saves the answers, or None until all are given."""
    words = list(error.row_counts)
    _draw_heading(error, f"What does “{words[0]}” mean?" if len(words) == 1 else "What do these statuses mean?")
    keys_by_word = {}
    with st.container(horizontal=True):
        for word, row_count in error.row_counts.items():
            if status_key := persist_widget(st.selectbox)(
                f"{text.escape_markdown(word)} ({format_count(row_count, 'row')})",
                new_words.list_status_keys(error.lender),
                index=None,
                format_func=lambda option: STATUS_LABELS.get(option, option),
                placeholder="Choose its meaning",
                key=f"{key_prefix} status {word} of {error.lender.name}",
                width=260,
            ):
                keys_by_word[word] = status_key
    if len(keys_by_word) < len(words):
        return None
    return lambda: _update_mapping(error, new_words.add_status_words(error.lender, keys_by_word))


def _draw_grade_question(error: UnknownWordsError, key_prefix: str) -> Callable[[], object] | None:
    """Draw the selector of the first new grade's rank, and return the action that saves it, or None until chosen."""
    if (grade := _find_new_grade(error)) is None:
        return None
    prefix = error.lender.grades[0] if grade.is_suffix else ""
    name, scale = prefix + grade.value, [prefix + value for value in grade.scale]
    _draw_heading(error, f"Where does the grade “{name}” rank?")

    def format_rank(index: int) -> str:
        if index == 0:
            return f"Safer than {scale[0]}"
        return f"Riskier than {scale[-1]}" if index == len(scale) else f"Between {scale[index - 1]} and {scale[index]}"

    index = persist_widget(st.selectbox)(
        "Its rank",
        range(len(scale) + 1),
        index=None,
        format_func=format_rank,
        placeholder="Choose its rank",
        key=f"{key_prefix} rank of {name} in {scale}",
        width=320,
    )
    return None if index is None else lambda: _update_mapping(error, new_words.insert_grade(error.lender, grade, index))


def _draw_heading(error: UnknownWordsError, title: str) -> None:
    text.draw_section_heading(text.escape_markdown(title))
    column_name = error.lender.get_column_name(error.field_name) or error.lender.get_column_name("grade")
    text.show_caption(
        f"{error.file_name} fits the mapping {error.lender.name}, except for "
        f"{format_truncated_list(list(error.row_counts))} in its column {column_name}. "
        "Your answer is added to that mapping, so earlier files still read."
    )


def _find_new_grade(error: UnknownWordsError) -> new_words.NewGrade | None:
    return new_words.find_new_grade(error.lender, error.field_name, next(iter(error.row_counts)))


def _update_mapping(error: UnknownWordsError, lender: Lender) -> str:
    mappings.update_mapping(error.lender, lender)
    return f"Updated the mapping {lender.name}."
