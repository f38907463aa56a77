"""Sections of pages, one module per tab or box."""
