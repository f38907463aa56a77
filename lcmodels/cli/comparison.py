"""`evaluate` with two model files."""

from argparse import Namespace

from lcmodels.cli.files import open_book, resolve_model_path, write_table
from lcmodels.cli.terminal import print_json, print_line, print_note, print_table, show_progress
from lcmodels.exceptions import InputError
from lcmodels.io.treasury import read_treasury
from lcmodels.persistence.model_file import load_model
from lcmodels.portfolio.model_comparison import compare_models, compare_picks, merge_read_options
from lcmodels.reports import file_comparison
from lcmodels.workspace.books import make_source_for_model


def run_comparison(arguments: Namespace) -> None:
    """Print whether the second --model should replace the first."""
    if len(arguments.model) != 2:
        raise InputError(f"A comparison takes --model twice, the old and then the new one; got {len(arguments.model)}.")
    if arguments.score:
        raise InputError("--score is tested beside one model. Give one --model, or leave out --score.")
    old, new = (load_model(resolve_model_path(name)) for name in arguments.model)
    reader, overlap = merge_read_options(old, new), None
    if arguments.listing:
        listing = make_source_for_model(reader, [arguments.listing], to_rank=True, lender=arguments.lender).open()
        overlap = compare_picks(old, new, listing, arguments.other_lender, read_treasury(arguments.treasury))
    book = open_book(make_source_for_model(reader, arguments.files, to_rank=False, lender=arguments.lender))
    with show_progress() as progress:
        comparison, paired = compare_models(old, new, book, progress, arguments.other_lender)
    comparison.listing = overlap
    if arguments.out:
        write_table(file_comparison.build_paired_loans_table(paired), arguments.out)
    for note in [*(model.provenance.line for model in comparison.models.values()), *comparison.notes]:
        print_note(note)
    for note in overlap.notes if overlap else []:
        print_note(note)
    if arguments.json:
        print_json(comparison.summary())
        return
    print_line(f"{file_comparison.describe_loans(comparison)}\n")
    print_table(file_comparison.build_measures_table(comparison))
    print_table(file_comparison.build_vintage_table(comparison))
    if overlap:
        print_line(f"{file_comparison.describe_pick_overlap(overlap)}\n")
    print_line(comparison.conclusion)
