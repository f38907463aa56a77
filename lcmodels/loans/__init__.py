"""Parsed loans: the Book, its columns, lenders, outcomes and vintages."""
