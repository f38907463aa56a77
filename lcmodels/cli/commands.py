"""A run_NAME function for each command. Imports are lazy, so that a command loads only the libraries that it uses."""

from argparse import Namespace
from typing import Any

lazy from msgspec import structs

import lcmodels as lc
from lcmodels.cli.files import (
    open_book,
    report_output,
    resolve_model_path,
    validate_output_paths,
    write_output,
    write_table,
)
from lcmodels.cli.terminal import print_json, print_line, print_note, print_table, show_progress
from lcmodels.exceptions import InputError
lazy from lcmodels.cli.comparison import run_comparison
lazy from lcmodels.evaluation.results import Evaluation
lazy from lcmodels.formatting import format_count, format_percent, format_truncated_list
lazy from lcmodels.io.inference.fields import assess_fields
lazy from lcmodels.io.inference.writing import to_toml
lazy from lcmodels.loans.book import group_columns_by_reason
lazy from lcmodels.loans.columns import TEXT_COLUMNS
lazy from lcmodels.loans.summary import FULLY_REALIZED_SHARE, build_overview
lazy from lcmodels.papers.extensions import measure_extras
lazy from lcmodels.papers.li_han import DEFAULT_SAMPLE_SIZE
lazy from lcmodels.persistence.model_file import get_model_name
lazy from lcmodels.preprocessing.exclusion import RemovalReason, describe_removal_reason
lazy from lcmodels.reports import backtest_tables, papers, tables
lazy from lcmodels.reports.scored_loans import build_evaluated_loans_table
lazy from lcmodels.tasks import train_to_bytes
lazy from lcmodels.training.evaluation import evaluate_bundle
lazy from lcmodels.training.provenance import Provenance
lazy from lcmodels.training.settings import validate_settings
lazy from lcmodels.ui.server import run_server
lazy from lcmodels.workspace.books import BookSource, get_cached_summary, make_source_for_model


def run_app(arguments: Namespace) -> None:
    """Start the dashboard's server."""
    run_server(arguments.port, open_browser=not arguments.no_browser)


def run_inspect(arguments: Namespace) -> None:
    """Print what the files contain, and what was left out."""
    source = _make_source(arguments)
    book = open_book(source)
    overview = build_overview(book, get_cached_summary(source, book, {}))
    if arguments.json:
        print_json(overview)
        return
    count_text = format_count(len(book.loans), "simulated loan" if book.simulated else "loan")
    lender_text = "" if book.target else f" from {book.lender.name}"
    print_line(f"{book.kind_description.capitalize()} of {count_text}{lender_text}.")
    for maturity, count in overview["standing"].items():
        print_line(f"  {count:>9,} {maturity}")
    if overview["annualized_return"] is not None:
        print_line(f"The matured loans returned {format_percent(overview['annualized_return'], 2)} a year.")
    if overview["projected_return"] is not None and overview["cash_share"] < FULLY_REALIZED_SHARE:
        print_line(
            f"The realized and projected return of all loans is {format_percent(overview['projected_return'], 2)} a "
            f"year; the realized share of their cash flows is {format_percent(overview['cash_share'], 0)}."
        )
    for file in book.files:
        snapshot_text = f", as of {file.snapshot}" if file.snapshot else ""
        print_line(f"\n{file.name}: {format_count(file.loans, 'loan')}{snapshot_text}")
        for note in file.notes:
            print_line(f"  {note}")
        for cell in file.bad_cells:
            print_line(f"  Row {cell.row}, {cell.column or 'whole row'}: {cell.value}")
        for reason, column_names in group_columns_by_reason(file.columns_left_out).items():
            print_line(f"  Columns left out, {reason}: {', '.join(column_names)}")


def run_train(arguments: Namespace) -> None:
    """Train models, write their model file, and print their evaluation."""
    validate_output_paths([arguments.out, arguments.card], arguments.files)
    settings = _make_settings(arguments)
    validate_settings(settings)
    book = open_book(_make_source(arguments, settings.text_columns))
    with show_progress() as progress:
        bundle, content = train_to_bytes(book, settings, progress)
    write_output(arguments.out, content, keep_backup=True)
    bundle.file_name = get_model_name(arguments.out) if arguments.out else ""
    if arguments.card:
        write_output(arguments.card, lc.model_card(bundle).encode())
    print_note(f"Split {bundle.split}.")
    for reason, column_names in group_columns_by_reason(bundle.left_out).items():
        if bundle.target or reason in (RemovalReason.EXCLUDED, RemovalReason.TOO_FEW):
            print_note(f"Left out ({describe_removal_reason(reason)}): {format_truncated_list(column_names, 30)}")
    if bundle.tuning and not arguments.json:
        print_line(f"{bundle.tuning.description}\n")
        print_table(tables.build_trials_table(bundle.tuning))
    _print_evaluation(bundle.evaluation, bundle.summary(), Provenance.from_inputs(bundle, None, book), arguments.json)


def run_evaluate(arguments: Namespace) -> None:
    """Print the evaluation of a model, of the user's score columns, or of both; or else compare two model files."""
    validate_output_paths([arguments.out], [*arguments.files, *arguments.model, arguments.listing])
    if arguments.treasury is not None and not arguments.listing:
        raise InputError("--treasury applies only to --listing: past loans are scored at the yield of their own month.")
    if len(arguments.model) > 1 or arguments.listing:
        run_comparison(arguments)
        return
    score_columns, bundle = tuple(arguments.score), None
    source = _make_source(arguments)
    if arguments.model or not score_columns:
        bundle = lc.load_model(resolve_model_path(next(iter(arguments.model), None)))
        source = make_source_for_model(bundle, arguments.files, to_rank=False, lender=arguments.lender)
    book = open_book(structs.replace(source, extra=score_columns))
    with show_progress() as progress:
        evaluated = evaluate_bundle(bundle, book, progress, score_columns, arguments.other_lender)
    if arguments.out:
        write_table(build_evaluated_loans_table(evaluated), arguments.out)
    provenance = Provenance.from_inputs(bundle, None if bundle else ", ".join(score_columns), book)
    _print_evaluation(evaluated.evaluation, evaluated.evaluation.summary(), provenance, arguments.json)


def run_reproduce(arguments: Namespace) -> None:
    """Print the reproduction of Li and Han or of Wu or, with --extras, the effect of extra features."""
    book = open_book(_make_source(arguments, tuple(TEXT_COLUMNS) if arguments.extras else ()))
    result: Any
    with show_progress() as progress:
        if arguments.extras:
            result = measure_extras(book, progress)
            notes, frames = result.notes, [papers.build_extensions_table(result), papers.build_eras_table(result)]
        elif book.target:
            result = lc.reproduce_wu(book, progress)
            notes, frames = result["notes"], [papers.build_wu_table(result)]
        else:
            result = lc.reproduce(book, arguments.seeds, None if arguments.all else DEFAULT_SAMPLE_SIZE, progress)
            notes, frames = result.notes, [papers.build_li_han_table(result)]
    for note in [Provenance.from_inputs(book=book).line, *notes]:
        print_note(note)
    if arguments.json:
        print_json(result)
    else:
        for frame in frames:
            print_table(frame)


def run_card(arguments: Namespace) -> None:
    """Write a model card."""
    model_path = resolve_model_path(arguments.model)
    validate_output_paths([arguments.out], [model_path])
    write_output(arguments.out, lc.model_card(lc.load_model(model_path), arguments.by).encode())


def run_map(arguments: Namespace) -> None:
    """Write a proposed mapping for a tape, and print the status of each field and the findings of its checks."""
    validate_output_paths([arguments.out], [arguments.file])
    lender_name = arguments.name or (arguments.out and arguments.out.stem)
    with show_progress() as progress:
        proposal = lc.propose_mapping(arguments.file, lender_name, progress)
        findings = lc.check_mapping(arguments.file, proposal.lender, progress).findings
    for name, assessment in assess_fields(proposal).items():
        print_note(f"{name} = {proposal.lender.get_column_name(name) or '(none)'}. {assessment}.")
    for finding in findings:
        print_note(finding.remark)
    write_output(arguments.out, to_toml(proposal.lender, proposal, findings).encode(), keep_backup=True)


def run_simulate(arguments: Namespace) -> None:
    """Write simulated loans."""
    validate_output_paths([arguments.out], [])
    options = {name: getattr(arguments, name) for name in ("loans", "listing", "seed", "holdings", "lender")}
    with report_output(arguments.out, keep_backup=True) as backup_path, show_progress() as progress:
        lc.simulate(arguments.out, progress=progress, backup_path=backup_path, **options)


def _make_settings(arguments: Namespace) -> lc.Settings:
    time_limit = {} if arguments.tune_seconds is None else {"tune_seconds": arguments.tune_seconds}
    return lc.Settings(
        recipe=arguments.recipe,
        models=tuple(arguments.models) if arguments.models else None,
        split=arguments.split,
        test_from=arguments.test_from,
        seed=arguments.seed,
        exclude=tuple(arguments.exclude),
        extras=tuple(arguments.extras),
        tune=arguments.tune or bool(time_limit),
        **time_limit,
    )


def _make_source(arguments: Namespace, text_columns: tuple[str, ...] = ()) -> BookSource:
    return BookSource(
        tuple(arguments.files),
        target=arguments.target,
        default_value=arguments.default_value,
        lender=arguments.lender,
        texts=text_columns,
    )


def _print_evaluation(evaluation: Evaluation, summary: dict[str, Any], provenance: Provenance, as_json: bool) -> None:
    print_note(provenance.line)
    for note in evaluation.notes:
        print_note(note)
    if as_json:
        print_json(summary | {"provenance": provenance.to_json()})
        return
    for title, section in evaluation.get_sections().items():
        if section.test.loan_count:
            print_line(f"{title}: {section.test.description}\n")
            print_table(tables.build_classifier_table(section, evaluation.test.shared_cutoff))
            print_table(tables.build_return_model_table(section))
            print_table(tables.build_benchmark_table(section))
    if walk_forward := evaluation.walk_forward:
        print_line("Walk-forward backtest of the cash-flow model: each loan is scored by a fit from before its issue\n")
        print_table(backtest_tables.build_walk_forward_table(walk_forward))
        print_table(backtest_tables.build_best_decile_table(walk_forward))
        if coverage := backtest_tables.describe_interval_coverage(walk_forward):
            print_line(f"{coverage}\n")
        print_table(backtest_tables.build_default_ratio_table(walk_forward))
    if any(result.backtest for result in evaluation.test.results.values()) or walk_forward:
        print_line(f"{backtest_tables.EDGE_DEFINITION} Parentheses hold 95% confidence intervals.")
