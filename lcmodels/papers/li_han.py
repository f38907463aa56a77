"""A reproduction of Li and Han (2018). Its models may read leaked columns, so only their metrics are returned."""

from typing import Any

import numpy as np
import pandas as pd
import xgboost
from msgspec import Struct, to_builtins
lazy from sklearn.ensemble import RandomForestClassifier

from lcmodels.arrays import Array
from lcmodels.evaluation.curves import PAPER_TOP_SHARE
from lcmodels.evaluation.metrics import compute_classification_metrics, compute_regression_metrics
from lcmodels.evaluation.splits import MIN_CLASS_COUNT, MIN_TRAINING_LOANS, select_labelled_loans
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_count, format_truncated_list
from lcmodels.loans.book import Book
from lcmodels.loans.columns import LAST_FICO_COLUMNS, LISTING_TIME_COLUMNS
from lcmodels.loans.maturity import has_return, is_observed
from lcmodels.loans.payments import compute_nar
from lcmodels.models.base import Settings, TrainingSet
from lcmodels.models.registry import MODEL_SPECS
from lcmodels.preprocessing.collinearity import compute_correlations, count_principal_components
from lcmodels.preprocessing.encoder import FeatureMatrix
from lcmodels.preprocessing.recipes import RECIPES
from lcmodels.progress import ProgressCallback, ignore_progress, make_step_progress
from lcmodels.training.evaluation import SIMULATED_WARNING
from lcmodels.training.provenance import Provenance
from lcmodels.training.settings import validate_integer
lazy from lcmodels.preprocessing.loan_encoder import LoanEncoder

DEFAULT_SAMPLE_SIZE = 100_000
MIN_LOANS_FOR_RETURN = 25
SHARES = np.r_[0.01, PAPER_TOP_SHARE, np.arange(3, 101) / 100]
DEPTHS = {"forest-regressor-depth-4": 4, "forest-regressor-depth-8": 8, "forest-regressor": 10}

# Li and Han's test results. Their tables of precision and recall follow from these matrices.
PUBLISHED_CONFUSION = {
    "logistic": (37_632, 5_135, 22_448, 158_444),
    "network-classifier": (30_545, 12_222, 11_864, 169_028),
    "forest-classifier": (27_760, 15_007, 8_750, 172_142),
}
PUBLISHED_R2 = {"ridge": 0.238, "network-regressor": 0.306} | dict(zip(DEPTHS, (0.295, 0.312, 0.315), strict=True))
PUBLISHED_TOP_NAR = 0.15
SP_500 = 0.10  # The paper's benchmark: the index's annual return over 90 years.


class Replication(Struct):
    """The paper's results for one set of feature columns."""

    models: dict[str, dict[str, dict[str, Any]]]  # Metrics by model name, then by "train" or "test".
    curves: dict[str, list[float]]  # By "train" or "test", the deepest forest's mean NAR at each of SHARES.
    threshold: dict[str, Any]  # The threshold chosen on the training loans, and its results on the test loans.
    features: float  # The number of encoded features, averaged over the seeds.
    components: float  # The number of principal components that explain 95% of their variance.
    by_seed: dict[str, list[float]] = {}  # By model name, each split's test AUC or, for a regressor, R².


class Reproduction(Struct):
    """The paper's results with and without its two leaked columns."""

    files: list[str]
    simulated: bool
    loans: int
    seeds: int
    as_published: Replication | None  # None if the loans lack the two last-FICO columns.
    listing_time: Replication
    notes: list[str]
    provenance: Provenance = Provenance()

    def count_test_loans(self, share: float) -> int:
        """Return the number of loans in this share of one split's test set."""
        return round(share * RECIPES["li-han"].test_share * self.loans)

    def has_enough_loans(self, share: float) -> bool:
        """Return whether this share of the test loans is enough for a mean return."""
        # Beyond three seeds, the test sets mostly repeat the same loans.
        return self.count_test_loans(share) * min(self.seeds, 3) >= MIN_LOANS_FOR_RETURN


def reproduce_li_han(
    book: Book, seeds: int = 1, sample: int | None = DEFAULT_SAMPLE_SIZE, progress: ProgressCallback = ignore_progress
) -> Reproduction:
    """Run Li and Han's recipe with and without the leaked columns.

    Args:
        seeds: The number of random splits to average over.
        sample: The maximum number of loans to use; None for all.
    """
    validate_integer("seeds", seeds, 1)
    if sample is not None:
        validate_integer("sample", sample, MIN_TRAINING_LOANS)
    loans, notes = _select_finished_loans(book, sample)
    columns = [name for name in LISTING_TIME_COLUMNS if name in loans]
    variants = [("listing-time columns", columns)]
    if set(LAST_FICO_COLUMNS) <= set(loans):
        variants.append(("as published", columns + LAST_FICO_COLUMNS))
    else:
        notes.append("These files lack the two last-FICO columns, so the published leak cannot be shown.")
    replications, step_count = [], len(variants) * seeds
    for variant_index, (title, variant_columns) in enumerate(variants):
        results = []
        for seed in range(seeds):
            seed_progress = make_step_progress(progress, variant_index * seeds + seed, step_count)
            results.append(to_builtins(_replicate_split(loans, variant_columns, seed, title, seed_progress)))
        tests = {name: [result["models"][name]["test"] for result in results] for name in results[0]["models"]}
        by_seed = {name: [round(test.get("auc", test.get("r2")), 6) for test in items] for name, items in tests.items()}
        replications.append(Replication(**_average_results(results) | {"by_seed": by_seed}))
    return Reproduction(
        files=book.file_names,
        simulated=book.simulated,
        loans=len(loans),
        seeds=seeds,
        as_published=replications[1] if len(replications) > 1 else None,
        listing_time=replications[0],
        notes=notes,
        provenance=Provenance.from_inputs(book=book),
    )


def _select_finished_loans(book: Book, max_count: int | None) -> tuple[pd.DataFrame, list[str]]:
    """Return the finished loans of the paper's years (of any year, if those are too few), and notes on the sample."""
    loans = book.loans
    mask = is_observed(loans) & loans["defaulted"].notna().to_numpy() if book.kind == "history" else np.zeros(0)
    if mask.sum() < MIN_TRAINING_LOANS or loans["defaulted"][mask].sum() < 2 * MIN_CLASS_COUNT:
        select_labelled_loans(book)  # Raises a more specific error, if one applies.
        raise InputError(
            f"{format_truncated_list(book.file_names)} has too few finished loans with payment columns. "
            "Use a full history."
        )
    years = "of any year"
    if (is_in_paper := mask & loans["issue_d"].dt.year.between(2012, 2015).to_numpy()).sum() >= MIN_TRAINING_LOANS:
        mask, years = is_in_paper, "of 2012-2015"
    indices = np.flatnonzero(mask)
    notes = [
        f"{format_count(len(indices), 'finished loan')} {years}. Taking only finished loans gives a biased sample: "
        f"{np.mean(~has_return(loans)[indices]):.0%} of these are from vintages that have not matured."
    ]
    if book.simulated:
        notes.append(SIMULATED_WARNING)
    if max_count and len(indices) > max_count:
        indices = np.sort(np.random.default_rng(0).choice(indices, max_count, replace=False))
        notes.append(f"A random {max_count:,} of them were used.")
    return loans.iloc[indices], notes


def _replicate_split(
    loans: pd.DataFrame, columns: list[str], seed: int, title: str, progress: ProgressCallback
) -> Replication:
    """Train and measure the paper's models on one random split. title names the columns in progress messages."""
    recipe = RECIPES["li-han"]
    test, train = np.split(np.random.default_rng(seed).permutation(len(loans)), [round(recipe.test_share * len(loans))])
    splits = {"train": loans.iloc[np.sort(train)], "test": loans.iloc[np.sort(test)]}
    encoder = LoanEncoder(columns=columns, recipe="li-han").fit(splits["train"]).encoder_
    features = {split: encoder.encode(encoder.read_variables(subset)) for split, subset in splits.items()}
    training = TrainingSet(splits["train"], features["train"], Settings("li-han", seed=seed))

    predictions: dict[str, dict[str, Array]] = {}
    cutoffs = {}
    for index, name in enumerate(recipe.models):
        progress(index / len(recipe.models), f"{MODEL_SPECS[name].title}, {title}")
        if name == "forest-classifier":
            predictions[name] = _predict_with_forest_classifier(training, features)
        elif name == "forest-regressor":
            predictions |= predict_with_forest_regressors(training, features)
        else:
            model = MODEL_SPECS[name].fit(training, ignore_progress)
            output, cutoffs[name] = MODEL_SPECS[name].outputs[0], getattr(model, "cutoff", 0.5)
            predictions[name] = {
                split: model.compute_scores(model.predict_margins(matrix), matrix)[output]
                for split, matrix in features.items()
            }

    nars = {split: compute_nar(subset) for split, subset in splits.items()}

    def compute_metrics(name: str, split: str) -> dict[str, Any]:
        predicted, defaulted = predictions[name][split], splits[split]["defaulted"].to_numpy()
        if name in PUBLISHED_CONFUSION:
            return compute_classification_metrics(defaulted, predicted, cutoffs.get(name, 0.5)).summary()
        top_nar = _compute_top_mean_nars(nars[split], predicted)[list(SHARES).index(PAPER_TOP_SHARE)]
        return to_builtins(compute_regression_metrics(nars[split], predicted)) | {"top_mean_nar": top_nar}

    forest_scores = predictions["forest-regressor"]
    threshold = float(np.quantile(forest_scores["train"], 1 - PAPER_TOP_SHARE))
    is_selected = forest_scores["test"] >= threshold
    correlations = compute_correlations(features["train"].combined)
    return Replication(
        models={name: {split: compute_metrics(name, split) for split in splits} for name in predictions},
        curves={split: _compute_top_mean_nars(nars[split], forest_scores[split]) for split in splits},
        threshold={
            "m": threshold,
            "share": float(is_selected.mean()),
            "mean_nar": float(nars["test"][is_selected].mean()) if is_selected.any() else None,
        },
        features=len(correlations),
        components=count_principal_components(correlations),
    )


def _predict_with_forest_classifier(training: TrainingSet, features: dict[str, FeatureMatrix]) -> dict[str, Array]:
    matrices = {split: np.hstack([matrix.dense, matrix.sparse.toarray()]) for split, matrix in features.items()}
    max_features, seed = min(50, matrices["train"].shape[1]), training.settings.seed
    forest = RandomForestClassifier(200, max_depth=30, max_features=max_features, n_jobs=-1, random_state=seed)
    forest.fit(matrices["train"], training.loans["defaulted"])
    forest.set_params(n_jobs=1)  # Threads would sum the trees in a nondeterministic order.
    return {split: forest.predict_proba(matrix)[:, 1] for split, matrix in matrices.items()}


def predict_with_forest_regressors(
    training: TrainingSet, features: dict[str, FeatureMatrix], depths: dict[str, int] = DEPTHS
) -> dict[str, dict[str, Array]]:
    """Fit a forest of each depth, and return its predicted NAR by forest name and then by key of features.

    A forest has 100 trees that consider every feature. XGBoost trains it on 256 bins, as scikit-learn takes minutes.
    """
    matrices = {split: xgboost.DMatrix(matrix.combined) for split, matrix in features.items()}
    matrices["train"].set_label(compute_nar(training.loans))
    # Sampling half the loans without replacement has the same variance as a bootstrap sample.
    parameters = {"num_parallel_tree": 100, "eta": 1, "lambda": 0, "subsample": 0.5, "seed": training.settings.seed}
    predictions = {}
    for name, depth in depths.items():
        forest = xgboost.train(parameters | {"max_depth": depth}, matrices["train"], 1)
        predictions[name] = {split: forest.predict(matrix).astype(float) for split, matrix in matrices.items()}
    return predictions


def _compute_top_mean_nars(nars: Array, predicted: Array) -> list[float]:
    """Return the mean NAR of the top-ranked loans, for each of SHARES."""
    counts = np.maximum(np.rint(SHARES * len(nars)).astype(int), 1)
    return (nars[np.argsort(-predicted, kind="stable")].cumsum()[counts - 1] / counts).tolist()


def _average_results(results: list[Any]) -> Any:
    """Average nested dictionaries of the same structure, value by value, ignoring None."""
    results = [result for result in results if result is not None]
    if len(results) <= 1:
        return results[0] if results else None
    if isinstance(results[0], dict):
        return {key: _average_results([result[key] for result in results]) for key in results[0]}
    return np.mean(results, axis=0).round(6).tolist()
