"""What the report of a run, a study or a search contains."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from reacher.evaluation.results import Evaluation
from reacher.paper.table import PaperTable
from reacher.reports import grid_plots, run_plots, search_plots, study_plots
from reacher.reports.grid import Grid
from reacher.reports.search_tables import headline_grid, trials_grid, winner_grid
from reacher.reports.sketches import from_above
from reacher.reports.study_tables import cost_grid, metrics_grid, statistics_grid, success_grid
from reacher.reports.tables import evaluation_grid, group_grids, paper_grid
from reacher.runs import Run
from reacher.sim.sketch import Sketch
from reacher.sim.task import Task
from reacher.study.folder import Study
from reacher.study.statistics import group_results
from reacher.tuning.folder import Search


@dataclass
class Section:
    name: str
    """The stem of its files."""
    title: str
    caption: str
    content: Figure | Grid | str | None


@dataclass
class InRegions:
    table: PaperTable | None
    tested: list[Task]
    failures: Evaluation
    """In the last and largest of the tested regions."""
    arm: np.ndarray
    """Its joints' positions at the start."""


@dataclass
class Findings:
    """What was measured for a run's report."""

    own: Evaluation
    in_regions: InRegions | None
    sketches: dict[str, Sketch]


def run_sections(run: Run, found: Findings) -> list[Section]:
    trained, own = found.own.trial.task, evaluation_grid([found.own])
    table, *maps = _region_sections(trained, found.in_regions) if found.in_regions else [None]
    curves = {f"-{name}": skill for name, skill in run.skills().items()} or {"": run}
    sections = [
        Section(
            "own-region", "Success in its own region", "On goals that training never saw.", own
        ),
        *(
            Section(f"by-{grouping.name}", f"By {grouping.name}", "The same episodes.", grid)
            for grouping, grid in zip(trained.groupings, group_grids(found.own), strict=True)
        ),
        table,
        *(
            Section(
                f"curves{suffix}",
                f"Learning curves{suffix.replace('-', ' of ', 1)}",
                "Each point is the mean of the exploring episodes since the last one.",
                run_plots.curves(progress) if (progress := each.progress()) else None,
            )
            for suffix, each in curves.items()
        ),
        *maps,
        Section(
            "rooms",
            "Episodes from above",
            "The first failures among those episodes, and then the first successes, by number.",
            from_above(found.sketches) if found.sketches else None,
        ),
        Section("settings", "Settings", f"Command: {run.record.command}", run.config_text),
    ]
    return [section for section in sections if section]


def _region_sections(trained: Task, found: InRegions) -> list[Section]:
    failures, boxes = found.failures, paper_grid(found.table) if found.table else None
    return [
        Section("table", "Success in the paper's boxes", "The rows of the paper's Table I.", boxes),
        Section(
            "regions",
            "Goal regions",
            "To scale, against the table and the arm's start pose.",
            run_plots.regions(trained, found.tested, found.arm),
        ),
        Section(
            "failure-map",
            "Failure map",
            f"{failures.trial.episodes:,} goals in {failures.region}, in 5 cm cells. "
            "Dark cells fail; white ones drew no goal.",
            run_plots.failure_maps({failures.region: (failures, trained.box)}),
        ),
    ]


def study_sections(study: Study) -> list[Section]:
    groups = group_results(study)
    shown = study_plots.shown(groups)
    cut = f" The first {len(shown)} variants only." if len(shown) < len(groups) else ""
    return [
        Section("success", "Success by test and variant", "", success_grid(study)),
        Section(
            "heat-map",
            "Success by variant and test",
            f"Means over seeds.{cut}",
            study_plots.heat_map(study, shown),
        ),
        Section(
            "grid",
            "Success along the grid",
            f"Up to {grid_plots.MAX_PANELS} panels.",
            grid_plots.against_the_grid(study, groups),
        ),
        Section(
            "box-size", "Success against box size", cut, study_plots.success_by_size(study, shown)
        ),
        Section(
            "curves",
            "Learning curves",
            "Held in the first of train.eval_regions. Without one: the share of exploring "
            f"episodes, with their random actions, that ended at the goal.{cut}",
            study_plots.learning_curves(study, shown),
        ),
        Section("statistics", "Statistics over seeds", "", statistics_grid(study)),
        Section("metrics", "Other measures", "", metrics_grid(study)),
        Section("costs", "Cost of training", "", cost_grid(study)),
    ]


def search_sections(search: Search, importances: Mapping[str, float]) -> list[Section]:
    unfinished = "The winner has not had its test yet. The same `reacher tune` goes on."
    return [
        Section("result", "The winner beside the base", "", headline_grid(search) or unfinished),
        Section("winner", "Its settings", "", winner_grid(search)),
        Section(
            "history",
            "History",
            "A pruned trial is scored on the seeds that it had.",
            search_plots.history(search),
        ),
        Section(
            "importance",
            "Importance of the keys",
            "How far each key sets the best quarter of the trials apart from all (PED-ANOVA). "
            "It holds within these ranges, and is rough with few trials.",
            search_plots.importance(importances),
        ),
        Section("trials", "Trials", "Scores are on validation goals.", trials_grid(search)),
    ]
