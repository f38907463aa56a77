"""Papers: do the published results hold, and what is left without the leak?"""

from enum import StrEnum
from typing import Any

import msgspec
import streamlit as st

from lcmodels.evaluation.curves import PAPER_TOP_SHARE
from lcmodels.formatting import format_count, format_percent, format_truncated_list
from lcmodels.papers.extensions import Extensions
from lcmodels.papers.li_han import DEFAULT_SAMPLE_SIZE, PUBLISHED_R2, PUBLISHED_TOP_NAR, SP_500, Reproduction
from lcmodels.papers.wu import ALWAYS_REPAID_ACCURACY, PUBLISHED_ACCURACY
from lcmodels.reports import papers, tables
from lcmodels.reports.backtest_tables import EDGE_DEFINITION
from lcmodels.resources import ARTIFACTS_DIRECTORY
from lcmodels.tasks import ReproduceRequest
from lcmodels.training.evaluation import SIMULATED_WARNING
from lcmodels.training.provenance import Provenance
from lcmodels.ui import choices, jobs, pickers, session_state, text
from lcmodels.ui.charts import models, returns
from lcmodels.ui.frame import page_frame
from lcmodels.ui.panels import model_info

YOURS, OURS = "Yours", "Ours"


class Tab(StrEnum):
    """The page's tabs, with their labels."""

    LI_HAN = "Li and Han (2018)"
    WU = "Wu (2022)"
    EXTENSIONS = "Text and outside data"


def draw_page() -> None:
    text.draw_page_heading("Papers", "Do two papers' published results hold, and can an investor earn them?")
    name, tab = choices.draw_tabs(list(Tab), "paper")
    with tab:
        if name == Tab.LI_HAN:
            container, result, owner = pick_results("li_han.json", needs_table=False)
            with container:
                draw_li_han(msgspec.convert(result, Reproduction), owner)
        elif name == Tab.WU:
            container, result, owner = pick_results("wu.json", needs_table=True)
            with container:
                draw_wu(result, owner)
        else:
            draw_extensions(msgspec.convert(load_stored_results("extensions.json"), Extensions))


def load_stored_results(file: str) -> Any:
    """Return the decoded JSON of a results file that ships with the app."""
    return msgspec.json.decode((ARTIFACTS_DIRECTORY / file).read_bytes())


def pick_results(file: str, needs_table: bool) -> tuple[Any, Any, str]:
    """Offer to rerun a paper. Return the container for its results, the selected results, and YOURS or OURS."""
    switch_container, container = st.container(), st.container()
    text.draw_section_heading("Run it on your data")
    if (result := get_or_offer_reproduction(needs_table)) is None:
        return container, load_stored_results(file), OURS
    with switch_container:
        owner = choices.persist_widget(st.segmented_control)(
            "Figures from",
            [YOURS, OURS],
            format_func={YOURS: "Your data", OURS: "Our sample"}.__getitem__,
            default=YOURS,
            required=True,
            key=f"figures of {file}",
        )
    return container, result if owner == YOURS else load_stored_results(file), owner


def get_or_offer_reproduction(needs_table: bool) -> Any:
    """Return the paper's results on the user's loans, or None while offering to compute them."""
    source = session_state.get_history_source()
    if source is None or needs_table != bool(source.target):
        required_input = "a table with a target column" if needs_table else "a LendingClub history"
        return pickers.draw_page_link("loans", f"Load {required_input}")
    uses_all_loans = not needs_table and choices.persist_widget(st.toggle)(
        f"Use all loans, not a sample of {DEFAULT_SAMPLE_SIZE:,}", key="reproduce on all"
    )
    result = jobs.get_or_offer_result(
        ReproduceRequest(source, None if uses_all_loans else DEFAULT_SAMPLE_SIZE), "Reproduce on my data"
    )
    text.show_caption("Done. Choose Your data or Our sample at the top." if result else "This saves no model.")
    return result


def draw_li_han(result: Reproduction, owner: str) -> None:
    """Draw Li and Han's published results beside the reproduction."""
    st.markdown(
        "The paper's 15% a year depends on a leak: the borrower's latest credit score, which is known only after the "
        "loan is issued. With only the columns that a listing has, most of that return is gone.",
        help="Peiqian Li and Gao Han, “LendingClub Loan Default and Profitability Prediction”, 2018, on 745,529 loans.",
    )
    if result.simulated:
        text.show_warning(SIMULATED_WARNING)
    caption = "mean NAR of the best 1.76%; R² {}"
    figures = [("Published", format_percent(PUBLISHED_TOP_NAR), caption.format(PUBLISHED_R2["forest-regressor"]))]
    for label, replication in papers.get_replications(result).items():
        r2 = tables.format_number(replication.models["forest-regressor"]["test"]["r2"])
        has_return = result.has_enough_loans(PAPER_TOP_SHARE)
        top_nar = papers.format_top_nar(result, replication) if has_return else tables.BLANK
        figures.append((f"{owner}, {label.lower()}", top_nar, caption.format(r2)))
    text.draw_metrics(*figures, ("S&P 500", format_percent(SP_500, 0), "a year, the paper's benchmark"))
    top_loans = format_count(result.count_test_loans(PAPER_TOP_SHARE), "test loan")
    if not result.has_enough_loans(PAPER_TOP_SHARE):
        top_loans += ": too few for a return"
    text.show_caption(
        f"NAR is a loan's net annualized return. {owner} are from {result.loans:,} finished loans, averaged over "
        f"{format_count(result.seeds, 'random split')}, in which the best 1.76% by predicted NAR are {top_loans}.",
        "\n".join([text.NAR_DEFINITION, *(note for note in result.notes if note != SIMULATED_WARNING)]),
    )
    returns.plot_paper_curves(result, owner)
    text.show_provenance(result.provenance)
    text.draw_table(papers.build_li_han_table(result, owner))
    st.space()
    text.draw_table(papers.build_threshold_table(result))
    text.show_caption(
        "M is the lowest predicted NAR at which a loan is bought. It is set to buy 1.76% of the training loans, and "
        "then applied to the test loans."
    )


def draw_wu(result: dict[str, Any], owner: str) -> None:
    """Draw Wu's published results beside the reproduction."""
    st.markdown(
        "The paper reports accuracies above 90% on data in which over 90% of loans had no loss. Always predicting "
        "'repaid' does as well, so accuracy cannot show what these models have learned. AUC can.",
        help="Wanjun Wu, “Machine Learning Approaches to Predict Loan Default”, 2022.",
    )
    text.draw_metrics(
        *(
            (tables.get_model_title(name), format_percent(value, 2), "accuracy, as published")
            for name, value in PUBLISHED_ACCURACY.items()
        ),
        ("Always repaid", format_percent(ALWAYS_REPAID_ACCURACY, 2), "accuracy on Wu's data"),
    )
    table = "your table" if owner == YOURS else "our table"
    text.draw_table(papers.build_wu_table(result, table))
    text.show_caption(
        f"We do not have Wu's data; {table} is {format_truncated_list(result['files'])}, with "
        f"{result['loans']['test']:,} test rows. Accuracy is at the paper's cut-off of 50%.",
        "\n".join(["The paper proposes KNN, a network and a blend as future work.", *result["notes"]]),
    )
    text.show_provenance(msgspec.convert(result["provenance"], Provenance))
    models.plot_score_distributions(result["distributions"])
    model_info.draw_unused_columns(result["left_out"])


def draw_extensions(result: Extensions) -> None:
    """Draw the measured effect of text and external data."""
    text.show_text(
        "Li and Han suggest adding the borrower's own words, and outside data. We added each in turn to the "
        "cash-flow model. None clearly raised both its return and its AUC, so each is off unless you add it."
    )
    text.draw_table(papers.build_extensions_table(result))
    text.show_caption(
        "Each gain is the model with the feature minus the model without it, with a 95% confidence interval.",
        f"{EDGE_DEFINITION} AUC measures the ranking of the defaults observed so far.\n"
        "Each loan is scored by a fit from the January before its issue. The intervals cover the sampling of loans, "
        "not the randomness of the fit.\n"
        "Text features are TF-IDF weights of common words. A description counts only if it is dated before the month "
        "of issue, which few are. Unemployment is the state's, three months earlier.",
    )
    text.show_provenance(result.provenance)
    text.draw_section_heading("Compared with the S&P 500")
    text.draw_table(papers.build_eras_table(result).assign(**{"S&P 500, 90-year average": format_percent(SP_500, 0)}))
    text.show_caption(
        "Realized and projected annualized returns of the model without added features, after fees and losses.",
        "The best loans are the best 5%, 10% and 25%, averaged.\n"
        "The S&P 500's average is the paper's benchmark. It is not the return of these years, and shares carry other "
        "risks.",
    )
    text.draw_section_heading("Why declined loans are not used")
    text.show_text(
        "The paper also suggests adding declined applications as defaults. They were never lent, so nobody knows "
        "whether they would have been repaid. A model would learn to copy LendingClub's refusals, which tells nothing "
        "about the loans on offer: all of those were accepted. They also lack a rate, a term and most credit fields."
    )


with page_frame("Papers"):
    draw_page()
