"""The stored formats of models and strategies, and their migrations."""
