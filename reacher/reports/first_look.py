"""What `train` and `import` print when they end: a short test, and what to do about it."""

import numpy as np

from reacher.errors import command_line
from reacher.evaluation.results import Evaluation
from reacher.reports.grid import percent
from reacher.reports.tables import evaluation_grid
from reacher.runs import Run

LEARNED = 0.5
"""A policy has failed if it holds under this share of the goals that were not met at the start."""
MORE_STEPS = 4


def headline(run: Run) -> str:
    steps, seconds = run.record.steps, run.record.seconds
    if run.record.updates == 0:
        return f"Ran {steps:,} steps in {seconds:.1f} s, with no update."
    return f"Trained {steps:,} steps in {seconds:.1f} s."


def first_look_text(run: Run, result: Evaluation) -> str:
    return f"{evaluation_grid([result], brief=True).text()}\n" + "\n".join(_advice(run, result))


def _advice(run: Run, result: Evaluation) -> list[str]:
    summary, task = result.summary(), result.trial.task
    if run.record.updates == 0:
        warmup = int(run.settings.get("agent.warmup_steps", 0))
        cause = f", which follows the {warmup:,} steps of agent.warmup_steps" if warmup else ""
        return [
            f"Nothing was learned: the run ended before its first update{cause}.",
            f"Try: {_extend(run, MORE_STEPS * max(warmup, run.record.steps))}",
        ]
    free = summary["met_at_start"]
    if summary["held"] >= min(1, free + LEARNED * (1 - free)):
        if not task.has_regions:
            return [f"Next: {command_line('report', run.path)}"]
        command = "eval" if task.flat_goals else "table"
        return [f"Next: {command_line(command, run.path, '--episodes', 1000)}"]

    lines = [f"This policy fails: it holds {percent(summary['held'], 0)}% of its own goals."]
    impossible = float(
        np.mean(result.columns.get("buried", 0) | result.columns.get("out_of_reach", 0))
    )
    if impossible >= 1 - LEARNED:
        return [
            *lines,
            f"{percent(impossible, 0)}% of them are buried in the table or out of reach.",
            "Try: a smaller env.region, or another env.centre",
        ]
    if run.record.imported:
        return [*lines, "Try: check its task, its statistics, and the wrappers that it had"]
    if task.env.action_delay > int(run.settings["agent.history"]):
        lines.append("With agent.history under env.action_delay, it cannot see what it has begun.")
    return [*lines, f"Try: {_extend(run, MORE_STEPS * run.record.steps)}"]


def _extend(run: Run, steps: int) -> str:
    return f"{run.resume_command} --set train.steps={steps}"
