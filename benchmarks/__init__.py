"""Benchmarks. docs/performance.md and docs/method.md give their commands and current figures."""
