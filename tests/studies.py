"""What the tests of studies share."""

from pathlib import Path

from support import cli, read_csv

STUDY = """
configs: [smoke]
grid:
  agent.gamma: [0.8, 0.9]
set: {train.steps: 1000}
seeds: 3
evaluate:
  regions: [0.3x0.3x0.3, 0.6x1.1x0.6]
  episodes: 10
"""
TINY = "configs: smoke\nseeds: 1\nevaluate: {episodes: 5}"


def write(text=STUDY):
    Path("study.yaml").write_text(text, encoding="utf-8")
    return "study.yaml"


def untimed(folder):
    rows = read_csv(Path(folder, "results.csv"))
    return [{name: cell for name, cell in row.items() if "seconds" not in name} for row in rows]


def swept(text, *arguments):
    """Sweep the study into `out`, and return what was printed."""
    return cli("sweep", write(text), "--out", "out", *arguments).stdout
