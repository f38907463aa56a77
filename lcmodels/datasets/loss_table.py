"""A simulated table shaped like Wu's: an id, anonymous features and a loss."""

import numpy as np
import polars as pl
from scipy.special import expit

from lcmodels.io.parsing.sheet_reader import SIMULATED_PREFIX

GROUP_SIZE = 4  # The number of columns in each collinear group.


def simulate_loss_table(rows: int = 105_471, features: int = 769, seed: int = 0) -> pl.DataFrame:
    """Return an id, features and a loss. The first 60% of features form collinear groups; the last 9 are constant."""
    rng = np.random.default_rng(seed)
    grouped_count = features * 3 // 5 // GROUP_SIZE * GROUP_SIZE
    columns, risk, latent = {}, np.zeros(rows), np.zeros(rows)
    for index in range(features):
        if index >= grouped_count or index % GROUP_SIZE == 0:
            latent = rng.normal(size=rows)
            risk += 0.25 * latent * (index % 40 == 0)
        has_noise = index < grouped_count and index % GROUP_SIZE > 1  # A group's first two columns share their values.
        values = latent + rng.normal(0, 0.05, rows) * has_noise
        if index >= features - 9:
            values = np.ones(rows)
        elif index % 50 == 7:
            values = np.round((values + 6) * 1e15) * 1e25
        else:
            values = np.round(values * 10 ** (index % 3), 3 - index % 3)
        if index % 5 == 0:
            values[rng.random(rows) < 0.01] = np.nan
        columns[f"f{index + 1}"] = values
    default_score = expit(risk - 2.5) - rng.random(rows)
    is_default = default_score > np.quantile(default_score, 1 - 0.093)
    loss = np.ceil(np.exp(1.7 + 0.3 * risk + rng.normal(0, 0.8, rows))).clip(max=100) * is_default
    ids = [f"{SIMULATED_PREFIX}{row}" for row in range(1, rows + 1)]
    return pl.DataFrame({"id": ids, **columns, "loss": loss}, nan_to_null=True)
