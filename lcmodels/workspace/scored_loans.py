"""A model's scored test loans, which filters need. They stay in the workspace's cache: a model file holds no loan."""

from collections.abc import Iterable
from pathlib import Path

from lcmodels.training.bundle import ModelBundle
from lcmodels.training.evaluation import EvaluatedLoans, EvaluationWithLoans
from lcmodels.workspace.cache import get_entry, put_entry
from lcmodels.workspace.model_store import load_manifest

_KEY_PREFIX = "scored_loans"


def save_scored_loans(model_sha256: str, loans: EvaluatedLoans, source_paths: Iterable[str]) -> None:
    """Cache loans under the checksum in their model's manifest, for as long as source_paths exist."""
    put_entry((_KEY_PREFIX, model_sha256), loans, source_paths)


def load_evaluation_with_loans(bundle: ModelBundle, model_path: Path) -> EvaluationWithLoans:
    """Return bundle's stored evaluation, with its test loans if this workspace has cached them."""
    manifest = load_manifest(model_path)
    loans = get_entry((_KEY_PREFIX, manifest.sha256), EvaluatedLoans) if manifest else None
    return EvaluationWithLoans(bundle.evaluation, loans or EvaluatedLoans())
