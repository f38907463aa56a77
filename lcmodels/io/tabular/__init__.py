"""File formats: from bytes to typed cells, independent of lending."""
