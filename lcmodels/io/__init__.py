"""Reading loans: `tabular` turns bytes into cells, `parsing` cells into a book, and `inference` proposes a mapping."""
