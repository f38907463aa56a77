"""The monitor command."""

from argparse import Namespace

from lcmodels.cli.files import open_book, resolve_model_path, validate_output_paths, write_output, write_table
from lcmodels.cli.investing import list_inputs, print_result_notes
from lcmodels.cli.terminal import print_json, print_line, print_note, print_table, show_progress
from lcmodels.io.treasury import read_treasury
from lcmodels.persistence.model_file import load_model
from lcmodels.portfolio.monitoring import Monitoring
from lcmodels.portfolio.valuation import validate_yield
from lcmodels.workspace.books import make_source_for_model
lazy from lcmodels.reports import monitoring as reports


def run_monitor(arguments: Namespace) -> None:
    """Print what changed between a pool's tapes, and optionally write its report and its workbook."""
    validate_output_paths([arguments.out, arguments.report], list_inputs(arguments))
    validate_yield("yield", yield_ := getattr(arguments, "yield"), optional=True)
    bundle, treasury = load_model(resolve_model_path(arguments.model)), read_treasury(arguments.treasury)
    book = open_book(make_source_for_model(bundle, arguments.files, to_rank=False, lender=arguments.lender))
    with show_progress() as progress:
        monitoring = Monitoring.from_book(bundle, book, arguments.other_lender, progress, treasury).at(yield_)
    print_result_notes(monitoring.notes, book)
    if arguments.report:
        command = reports.format_monitor_command(monitoring, arguments.files, arguments.model, arguments.lender)
        write_output(arguments.report, reports.render_monitoring_report(monitoring, command).encode(errors="replace"))
    if arguments.out:
        write_table(
            monitoring.table(), arguments.out, lambda progress: reports.build_monitoring_workbook(monitoring, progress)
        )
    if arguments.json:
        print_json(monitoring.summary())
        return
    section = reports.build_monitoring_section(monitoring)
    print_line(f"{section.title}\n")
    print_table(section.comparison)
    print_line(section.transitions_caption)
    print_table(section.transitions)
    print_line(section.bridge_caption)
    print_table(section.bridge)
    print_table(section.rates)
    print_line(section.newly_late_text)
    print_table(section.newly_late)
    print_note(monitoring.provenance.line)
