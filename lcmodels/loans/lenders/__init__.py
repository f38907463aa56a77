"""Lenders as data: their grades, fees and column names, and the mapping files that store them."""
