"""Proposing how to read an unknown lender's tape, from its column names and its values, and checking a mapping."""
