"""The models. A fitted model is plain data that scores a FeatureMatrix; registry.py lists them by name.

Each has `predict_margins(features)`, its raw outputs of shape (margins, loans), such as log-odds or log hazard
ratios, and `compute_scores(margins, features)`, which converts those to returns or probabilities.
"""
