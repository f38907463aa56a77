"""The lenders that are recognized without a mapping from the user."""

from pathlib import Path

from lcmodels.loans.lenders.mapping_file import load_lender

LENDING_CLUB = load_lender(Path(__file__).with_name("lendingclub.toml"))
PROSPER = load_lender(Path(__file__).with_name("prosper.toml"))
BUILTIN_LENDERS = (LENDING_CLUB, PROSPER)
