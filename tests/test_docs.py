"""The examples in the docs, and those that version 0.2 documented, run unchanged; the reference is complete."""

import json
import re
import shlex
from argparse import _SubParsersAction
from pathlib import Path

import pandas as pd
import pytest

import lcmodels as lc
from lcmodels.cli import main
from lcmodels.cli.arguments import build_parser
from lcmodels.resources import APP_DIRECTORY
from lcmodels.workspace.paths import ensure_workspace_directory
from samples import make_loan_frame
from tape_samples import rewind_history

DOCS_DIRECTORY = APP_DIRECTORY / "docs"
FROZEN_DIRECTORY = Path(__file__).parent / "frozen" / "docs_0.2"  # Every code block of that version's docs.


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_code_blocks(page):
    """Return (language, code) for each fenced block."""
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text("utf-8"))


def list_anchors(page):
    """Return the anchor that GitHub gives each heading."""
    text = re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.+)", text)]


def find_undocumented_names(names, pages):
    """Return the names that are not a whole word of any inline code in pages."""
    code = " ".join(span for page in pages for span in re.findall(r"`[^`\n]+`", page.read_text("utf-8")))
    return set(names) - set(re.findall(r"[\w-]+", code))


def run_command(line):
    assert main(shlex.split(line, comments=True)[1:]) == 0, line


def run_examples(page, namespace, run_line=run_command):
    """Run the page's commands and Python blocks in order, and return the number of blocks that ran."""
    block_count = 0
    for language, code in read_code_blocks(page):
        if language == "python":
            exec(code, namespace)
        elif code.startswith("lcmodels "):
            for line in code.splitlines():
                run_line(line)
        else:
            continue
        block_count += 1
    return block_count


def write_acme_tape():
    """Write simulated loans to tape.csv, with the columns and units of the documented mapping file."""
    loans = make_loan_frame(5_000)
    statuses = {"Fully Paid": "PIF", "Charged Off": "CO"}
    columns = {
        "Orig Bal": (100 * loans["loan_amnt"].astype(float)).astype(int),
        "Coupon": (100 * loans["int_rate"].astype(float)).round().astype(int),
        "Term": loans["term"].str.extract(r"(\d+)")[0],
        "Tier": loans["grade"].map({"A": "Gold", "B": "Silver"}).fillna("Bronze"),
        "Booked": loans["issue_d"],
        "Stat": loans["loan_status"].map(statuses).fillna("CUR"),
        "Paid": (loans["total_pymnt"].astype(float) - loans["recoveries"].astype(float)).round(2),
        "Recovered": loans["recoveries"],
        "Channel": loans["verification_status"],
        "Latest score": loans["last_fico_range_low"],
    }
    pd.DataFrame(columns).to_csv("tape.csv", index=False)


def write_monthly_tapes():
    """Write one pool of simulated loans as of two consecutive months, to june.csv and july.csv."""
    loans = make_loan_frame(1_000)
    finished_loans = loans[loans["loan_status"].isin(["Fully Paid", "Charged Off"])]
    for name, month in {"june.csv": "2015-06", "july.csv": "2015-07"}.items():
        rewind_history(finished_loans, month).to_csv(name, index=False)


@pytest.mark.slow
def test_examples_run_and_their_json_keys_are_documented(capsys):
    first_page = DOCS_DIRECTORY / "commands.md"  # Its examples write the files that the other pages read.
    pages, json_keys = [first_page, *sorted(set(DOCS_DIRECTORY.glob("*.md")) - {first_page})], set()

    def run_and_collect_keys(line):
        capsys.readouterr()
        run_command(line)
        if "--json" in line:
            json_keys.update(json.loads(capsys.readouterr().out))

    write_acme_tape()
    write_monthly_tapes()
    block_counts = [run_examples(page, {}, run_and_collect_keys) for page in pages]
    assert block_counts[0] == len(read_code_blocks(first_page))
    assert {"verdict", "total_payout", "periods", "orders"} <= json_keys
    assert find_undocumented_names(json_keys, pages) == set()


@pytest.mark.slow
def test_frozen_command_and_api_examples_run():
    page = FROZEN_DIRECTORY / "commands.md"
    assert run_examples(page, {}) == len(read_code_blocks(page)) >= 3


@pytest.mark.slow
def test_frozen_training_examples_run():
    lc.simulate("history.csv", 5_000)
    assert run_examples(FROZEN_DIRECTORY / "training.md", {}) == 1
    assert all(Path(name).stat().st_size for name in ("mine.lcm", "card.html", "logistic.html"))


@pytest.mark.slow
def test_frozen_mapping_examples_run():
    write_acme_tape()
    page = FROZEN_DIRECTORY / "lenders.md"
    assert run_examples(page, {"lc": lc}) == 3
    assert lc.load_model("acme.lcm").lender.name == "Acme"
    Path("documented.toml").write_text(dict(read_code_blocks(page))["toml"], "utf-8")
    book = lc.read_loans("tape.csv", lender="documented.toml")
    assert (book.lender.name, len(book.loans)) == ("Acme", 5_000)


@pytest.mark.parametrize("directory", [DOCS_DIRECTORY, FROZEN_DIRECTORY], ids=["current", "frozen"])
def test_strategy_example_loads(directory):
    ((_, content),) = read_code_blocks(directory / "model-files.md")
    (ensure_workspace_directory("strategies") / "Example.json").write_text(content, "utf-8")
    assert lc.load_strategy("Example").strategy == lc.Strategy("cashflow", 0.08, (lc.Filter("grade", ("B", "C")),))


def test_exported_names_resolve_and_are_documented():
    page = (DOCS_DIRECTORY / "commands.md").read_text("utf-8")
    assert all(callable(getattr(lc, name)) for name in lc.__all__)
    assert [name for name in lc.__all__ if not re.search(rf"\b{name}\b", page)] == []


def test_commands_and_flags_are_documented():
    (commands,) = [action.choices for action in build_parser()._actions if isinstance(action, _SubParsersAction)]
    actions = [action for parser in commands.values() for action in parser._actions]
    flags = [action.option_strings[-1] for action in actions if action.option_strings]
    assert find_undocumented_names([*commands, *flags], [DOCS_DIRECTORY / "commands.md"]) == set()


def test_relative_links_and_anchors_resolve():
    pages = [*APP_DIRECTORY.glob("*.md"), APP_DIRECTORY / "artifacts" / "README.md", *DOCS_DIRECTORY.glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)]+)", page.read_text("utf-8"))]
    assert any("#" in link for _, link in links)
    broken_links = []
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append(f"{page.name}: {link}")
    assert broken_links == []
