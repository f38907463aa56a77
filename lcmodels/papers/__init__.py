"""Reproductions of the two papers, and the extensions that they leave as future work."""
