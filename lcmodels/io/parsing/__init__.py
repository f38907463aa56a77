"""Parsing sheets into a book. No module above this package depends on a file's dialect.

`loan_files` parses a lender's files, and `labelled_tables` any table with a target. Both use `sheet_reader`. A lender's
sheet passes through `recognition`, `cleaning`, `checks` and `derived_columns`, and `merging` joins the sheets.
"""
