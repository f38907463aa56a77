"""Public economic series that ship with the package. README.md beside them gives their sources."""
