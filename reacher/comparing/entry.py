"""`compare` and `table`, which each take policies or a study."""

from collections.abc import Sequence
from typing import Any

from reacher.comparing.policies import PolicyComparison, compare_policies
from reacher.comparing.variants import VariantComparison, compare_variants
from reacher.config import Overrides, parse_overrides
from reacher.errors import InputError, notify
from reacher.evaluation.scoring import OnProgress
from reacher.evaluation.subjects import Evaluable, Subject, as_subject
from reacher.paper.table import Columns, PaperTable, columns_of, measure_table
from reacher.region import Region
from reacher.runs.listing import study_and_steps
from reacher.study.folder import Study, open_study


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _as_study(given: Any) -> tuple[Study, int | None] | None:
    """The study that it names, and the steps of `STUDY@STEPS`."""
    if isinstance(given, Study):
        return given, None
    found = study_and_steps(given)
    return found and (open_study(found[0]), found[1])


def compare(
    policies: Evaluable | Sequence[Evaluable],
    regions: str | Region | Sequence[str | Region] = (),
    *,
    episodes: int | None = None,
    seed: int | None = None,
    overrides: Overrides | None = None,
    threads: int | None = None,
    on_progress: OnProgress | None = None,
) -> list[PolicyComparison] | list[VariantComparison]:
    """Compare each later policy with the first on the same episodes, or a study's variants.

    Args:
        policies: Two or more of what `evaluate` takes. Or a study, whose stored results are
            compared over seeds; names of its variants may follow it, the baseline first.
        regions: Empty: the first run's own, or all of the study's.
        episodes: For each region; 1,000 by default.
        seed: Picks the test goals; 0 by default.
        overrides: Test-time `env` settings, for every policy.
    """
    listed, regions = _listed(policies), _listed(regions)
    if not listed or not (found := _as_study(listed[0])):
        return compare_policies(
            listed, regions, episodes, seed or 0, overrides, threads, on_progress
        )
    study, steps = found
    if (episodes, seed, steps) != (None, None, None) or overrides:
        raise InputError(
            "a study is compared on its stored results; change its tests under evaluate and "
            "sweep again, which trains nothing"
        )
    return compare_variants(study, listed[1:], regions)


def table(
    policies: Evaluable | Sequence[Evaluable] = None,
    *,
    episodes: int | None = None,
    anchor: str | None = None,
    seed: int = 0,
    overrides: Overrides | None = None,
    scripted: bool | None = None,
    threads: int | None = None,
    on_progress: OnProgress | None = None,
) -> PaperTable:
    """Measure the 15 rows of Table I. Each row has its own goals, and episodes stop at the hit.

    Args:
        policies: One or more of what `evaluate` takes, or studies. All meet the same goals.
            Seeds of one config, and each variant of a study, share a column.
        episodes: For every row. None: the paper's counts, 84,000 in all.
        scripted: Add the scripted controller as a column. None: if a box has buried goals.
    """
    variants: Columns = []
    loose: list[Subject] = []
    for given in _listed(policies) or [None]:
        if found := _as_study(given):
            variants += _variant_columns(*found)
            if scripted is None and "scripted" in found[0].yardsticks:
                scripted = True
        else:
            loose.append(as_subject(given))
    yardsticks = [subject for subject in loose if subject.yardstick]
    columns = variants + columns_of([subject for subject in loose if not subject.yardstick])
    settings = parse_overrides(overrides, **{"env.anchor": anchor})
    return measure_table(
        columns or columns_of([yardsticks.pop(0)]),
        yardsticks,
        episodes=episodes,
        seed=seed,
        settings=settings,
        scripted=scripted,
        threads=threads,
        on_progress=on_progress,
    )


def _variant_columns(study: Study, steps: int | None) -> Columns:
    columns = [
        (variant, [as_subject(run.at(steps) if steps else run) for run in runs])
        for variant in study.variants
        if (runs := study.runs(variant))
    ]
    if not columns:
        raise InputError(f"{study.path} has no finished run")
    trained = sum(entry.seed is not None for entry in study.record.cells)
    if missing := trained - sum(len(subjects) for _, subjects in columns):
        notify(f"{missing} of the {trained} runs of {study.path} are not finished, and left out")
    return columns
