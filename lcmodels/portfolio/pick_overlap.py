"""How far two models' picks on the same listing agree."""

from msgspec import Struct

from lcmodels.evaluation.curves import DECILE_SHARE
from lcmodels.portfolio.ranking import Ranking


class PickOverlap(Struct, frozen=True):
    """The picks of two models on one listing. The fields are JSON keys."""

    files: list[str]
    loans: int
    selected: dict[str, int | None]  # By model file, the count at its default M; None for a model without an M.
    selected_by_both: int | None
    top_decile: int  # The number of loans in a top decile.
    top_decile_in_both: int
    rank_correlation: float | None  # Spearman's; None for a single loan.
    notes: list[str]  # Each ranking's warnings, such as a stale model or a substitute Treasury yield.


def measure_pick_overlap(rankings: dict[str, Ranking]) -> PickOverlap:
    """Compare two rankings of the same book, which are keyed by model file name."""
    old, new = (ranking.table for ranking in rankings.values())
    picks = {
        name: set(ranking.table.index[ranking.table["selected"]]) if "selected" in ranking.table else None
        for name, ranking in rankings.items()
    }
    (old_picks, new_picks), top_count = picks.values(), max(round(DECILE_SHARE * len(old)), 1)
    old_warnings, new_warnings = (ranking.warnings for ranking in rankings.values())
    notes = [warning for warning in old_warnings if warning in new_warnings]
    notes += [f"{name}: {text}" for name, ranking in rankings.items() for text in ranking.warnings if text not in notes]
    return PickOverlap(
        files=next(iter(rankings.values())).book.file_names,
        loans=len(old),
        selected={name: None if indices is None else len(indices) for name, indices in picks.items()},
        selected_by_both=None if old_picks is None or new_picks is None else len(old_picks & new_picks),
        top_decile=top_count,
        top_decile_in_both=len(old.index[:top_count].intersection(new.index[:top_count])),
        rank_correlation=float(old["rank"].corr(new["rank"])) if len(old) > 1 else None,
        notes=notes,
    )
