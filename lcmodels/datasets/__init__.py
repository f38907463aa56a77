"""Simulated loans with known risks, for demos, tests and timing. They are no evidence of a model's quality."""
