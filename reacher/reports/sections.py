"""What the report of a run, and of a study, contains."""

from dataclasses import dataclass

from matplotlib.figure import Figure

from reacher.config import config_yaml
from reacher.evaluation.paper_table import PAPER_BOXES, table
from reacher.evaluation.results import Evaluation
from reacher.evaluation.scoring import evaluate
from reacher.evaluation.subjects import task_for_test
from reacher.region import Box
from reacher.reports import run_plots, study_plots
from reacher.reports.grid import Grid
from reacher.reports.study_tables import cost_grid, statistics_grid
from reacher.reports.tables import evaluation_grid, paper_grid
from reacher.runs import Run
from reacher.sim.tasks import make_task
from reacher.study.folder import Study
from reacher.study.statistics import MIN_SEEDS, group_results

MAP_EPISODES_FACTOR = 15


@dataclass
class Section:
    name: str
    """The stem of its files."""
    title: str
    caption: str
    content: Figure | Grid | str | None


def _test_regions(run: Run) -> tuple[str, ...]:
    """The paper's boxes, or their footprints if the task's goals cannot leave the table."""
    if not make_task(run.config.env).flat_only:
        return PAPER_BOXES
    return tuple(dict.fromkeys(box.rpartition("x")[0] for box in PAPER_BOXES))


def failure_data(run: Run, episodes: int) -> tuple[Evaluation, Box]:
    """Hits in the task's largest test region, and the run's training region."""
    largest = _test_regions(run)[-1]
    [result] = evaluate(run, largest, episodes=episodes, until_hit=True)
    return result, make_task(run.config.env).box


def run_sections(run: Run, episodes: int) -> list[Section]:
    config, progress, regions = run.config, run.progress(), _test_regions(run)
    tested = [task_for_test(config.env, {"env.region": region}, True) for region in regions]
    own = evaluation_grid(evaluate(run, episodes=episodes))
    boxes = paper_grid(table(run, episodes=episodes)) if regions == PAPER_BOXES else None
    failures = failure_data(run, MAP_EPISODES_FACTOR * episodes)
    return [
        Section(
            "own-region", "Success in its own region", "On goals that training never saw.", own
        ),
        Section("table", "Success in the paper's boxes", "The rows of the paper's Table I.", boxes),
        Section(
            "curves",
            "Learning curves",
            "Each point is the mean of the exploring episodes since the last one.",
            run_plots.curves(progress) if progress else None,
        ),
        Section(
            "regions",
            "Goal regions",
            "To scale, against the table and the arm's start pose.",
            run_plots.regions(make_task(config.env), tested),
        ),
        Section(
            "failure-map",
            "Failure map",
            f"{failures[0].trial.episodes:,} goals in {regions[-1]}, in 5 cm cells. "
            "Dark cells fail; white ones drew no goal.",
            run_plots.failure_maps({regions[-1]: failures}),
        ),
        Section("settings", "Settings", f"Command: {run.record.command}", config_yaml(config)),
    ]


def study_sections(study: Study) -> list[Section]:
    groups = group_results(study)
    shown = study_plots.shown(groups)
    cut = f" The first {len(shown)} variants only." if len(shown) < len(groups) else ""
    spread = f"a bootstrap 95% interval, or the range where there are under {MIN_SEEDS} seeds"
    return [
        Section(
            "heat-map",
            "Success by variant and test",
            f"Means over seeds.{cut}",
            study_plots.heat_map(study, shown),
        ),
        Section(
            "box-size",
            "Success against box size",
            f"Means over seeds, with {spread}.{cut}",
            study_plots.success_by_size(study, shown),
        ),
        Section(
            "curves",
            "Learning curves",
            "Held in the first of train.eval_regions, or without one in the exploring episodes. "
            f"Each band is {spread}.{cut}",
            study_plots.learning_curves(study, shown),
        ),
        Section("statistics", "Statistics over seeds", "", statistics_grid(study)),
        Section("costs", "Cost of training", "", cost_grid(study)),
    ]
