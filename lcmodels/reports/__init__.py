"""Results as text and files: formatted tables, CSV and Excel downloads, and HTML reports."""
