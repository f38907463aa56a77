"""The Train page's review tools, and the Papers page."""

import time

import msgspec
import pytest

import lcmodels as lc
from apptest_helpers import (
    assert_no_exception,
    click_button,
    click_download,
    get_choices,
    get_metrics,
    get_table,
    join_text,
    open_page,
    switch_page,
    upload_file,
)
from lcmodels.datasets.loss_table import simulate_loss_table
from lcmodels.preprocessing.extras import EXTRAS
from lcmodels.resources import ARTIFACTS_DIRECTORY
from lcmodels.tasks import ReproduceRequest
from lcmodels.workspace import data_store, model_store
from lcmodels.workspace.books import BookSource
from lcmodels.workspace.jobs import Job
from samples import read_csv_as_text, write_csv


@pytest.fixture
def history_choices(history_file, workspace_root):
    """Choices that select a small history in the workspace."""
    (workspace_root / "data").mkdir(parents=True)
    return {"history": BookSource((write_csv(read_csv_as_text(history_file)[:1_500], workspace_root / "data").name,))}


def wait_until(app, predicate, timeout=170):
    """Wait for predicate to hold, then rerun app."""
    deadline = time.monotonic() + timeout
    while not predicate():
        assert time.monotonic() < deadline, f"Timed out after {timeout} seconds."
        time.sleep(0.5)
    return assert_no_exception(app.run())


def test_training_uses_form_and_shows_tuning_trials(history_choices):
    form = {"models of standard": ["logistic"], "excluded": ["dti"], "extras": ["job-title", "zip-income"]}
    app = click_button(open_page("train", history_choices | form | {"tune": True, "model name": "Mine"}), "Train")
    wait_until(app, lambda: Job(get_choices(app)["training"]).status.state != "running")
    bundle = lc.load_model(model_store.list_model_files()["Mine"])
    assert "dti" not in bundle.columns and "zip_code" in bundle.columns
    assert len(bundle.tuning.trials) == 6 and bundle.tuning.description in join_text(switch_page(app, "train").caption)
    assert click_download(app, "Model card as HTML").decode() == lc.model_card(bundle)
    assert "Model card: Logistic (Mine)" in lc.model_card(bundle)


def test_train_page_lists_every_collapsed_setting(history_choices):
    form = {"recipe": "li-han", "excluded": ["addr_state"], "trees": 7, "depth": 1, "penalty": 2.5, "seed": 4}
    app = open_page("train", history_choices | form | {"tune": True, "tune seconds": 90})
    text = join_text(app.markdown)
    assert "Excluded: State; Zip code." in text and "Model settings: 7 trees, depth 1, L2 penalty 2.5." in text
    assert "Seed: 4." in text and "up to 90 seconds" in text
    assert "Model settings" not in join_text(open_page("train", history_choices).markdown)


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ({"excluded": ["addr_state"], "extras": ["unemployment"]}, "is made from addr_state, which is excluded"),
        ({"models of standard": []}, "No model is selected"),
    ],
)
def test_form_refuses_what_training_would(history_choices, form, expected):
    app = open_page("train", history_choices | form)
    assert expected in join_text(app.error)
    assert next(button for button in app.button if button.label == "Train").disabled


def test_plan_accounts_for_every_loan(states, bundle, book):
    app = open_page("train", states["full"])
    *counts, total = (int(count.replace(",", "")) for count in get_table(app, "Issued")["Loans"])
    assert sum(counts) == total == len(book)
    assert counts[:3] == [split.loan_count for split in bundle.evaluation.splits.values()]
    assert f"trained on {bundle.production_pipeline.training_loan_count:,} loans" in join_text(app.markdown)


def test_table_is_offered_only_classifiers(states):
    options = open_page("train", states["table"]).pills("classifiers of standard").options
    assert "Logistic" in options and not {"Cash-flow model", "Ridge"} & set(options)


def test_choosing_a_target_reports_the_replaced_history(history_choices):
    app = upload_file(open_page("train", history_choices), "table.csv", simulate_loss_table(600, 10).write_csv())
    assert "replaces the history in use, loans.csv" in join_text(app.caption)
    app = assert_no_exception(app.selectbox("target").set_value("loss").run())
    assert "Now using table.csv in place of loans.csv" in join_text(app.info)


def test_reproduction_jobs_have_distinct_titles():
    history, table = BookSource(("a.csv",)), BookSource(("b.csv",), target="loss")
    requests = [ReproduceRequest(history, 100_000), ReproduceRequest(history, None), ReproduceRequest(table, None)]
    assert len({request.title for request in requests}) == 3


def test_training_after_cancellation_uses_current_form(history_choices):
    app = click_button(
        open_page("train", history_choices | {"models of standard": ["logistic"], "model name": "Mine"}), "Train"
    )
    cancelled_job = Job(get_choices(app)["training"])
    cancelled_job.cancel()
    get_choices(app)["excluded"] = ["addr_state"]
    wait_until(app, lambda: not cancelled_job.is_running)
    assert [button.label for button in app.button if button.label.startswith("Train")] == ["Train"]
    click_button(app, "Train")
    wait_until(app, lambda: Job(get_choices(app)["training"]).status.state != "running")
    assert "addr_state" not in lc.load_model(model_store.list_model_files()["Mine"]).columns


def test_paper_reproduction_on_small_history(history_choices, workspace_root):
    app = open_page("papers", history_choices)
    bundled_metrics = get_metrics(app)
    bundled_results = msgspec.json.decode((ARTIFACTS_DIRECTORY / "li_han.json").read_bytes())["as_published"]["models"]
    assert (
        bundled_metrics["Ours, with the leak"] == f"{bundled_results['forest-regressor']['test']['top_mean_nar']:.1%}"
    )
    job = Job.from_request(ReproduceRequest(BookSource((str(data_store.list_data_files()["loans.csv"]),)), 100_000))
    wait_until(click_button(app, "Reproduce on my data"), lambda: job.status.state != "running")
    assert get_metrics(app)["Yours, with the leak"] == "–" and "too few for a return" in join_text(app.caption)
    assert "simulated" in join_text(app.warning)
    get_choices(app)["figures of li_han.json"] = "Ours"
    assert get_metrics(assert_no_exception(app.run())) == bundled_metrics


def test_extras_are_off_by_default_and_papers_page_shows_no_gain(history_choices):
    eras = msgspec.json.decode((ARTIFACTS_DIRECTORY / "extensions.json").read_bytes())["eras"]
    table = get_table(open_page("papers", {"paper": "Text and outside data"}), "Verdict")
    assert len(table) == 2 * len(EXTRAS)
    rows = table.set_index(["Added", "Issued"])
    for era in eras:
        for gain in era["gains"]:
            row = rows.loc[EXTRAS[gain["extra"]].title, era["name"]]
            displayed_edge = float(row["Gain in ranking edge, points a year"].split()[0].replace("−", "-"))
            assert displayed_edge == pytest.approx(100 * gain["edge"]["value"], abs=0.005)
            assert row["Verdict"] == "No gain"

    selector = open_page("train", history_choices).pills("extras")
    assert (len(selector.options), selector.value) == (len(EXTRAS), [])
