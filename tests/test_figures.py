"""A study's figures and LaTeX, with as many and as long names as users give."""

import shutil
import subprocess
from itertools import combinations
from pathlib import Path

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from studies import write
from support import cli

import reacher
from reacher.reports.grid import Grid, with_times
from reacher.reports.sections import study_sections
from reacher.reports.style import figure_style

NAME = "Soft actor-critic with 100% hindsight & $relative$ features, described at great length"


def swept(folder, text):
    tiny = "configs: smoke\nset: {train.steps: 100}\n"
    tests = "evaluate: {regions: [0.3x0.3x0.3, 0.6x1.1x0.6], episodes: 1, until_hit: true}\n"
    (folder / "study.yaml").write_text(tiny + tests + text)
    return reacher.sweep(folder / "study.yaml", out=folder / "out")


@pytest.fixture(scope="module")
def thirty(tmp_path_factory):
    variants = "".join(f"- name: '{NAME} {number}'\n" for number in range(10))
    text = f"seeds: 1\ngrid: {{agent.tau: [0.001, 0.01, 0.1]}}\nvariants:\n{variants}"
    return swept(tmp_path_factory.mktemp("thirty"), text)


@pytest.fixture(scope="module")
def two_keys(tmp_path_factory):
    text = "seeds: 2\ngrid: {agent.tau: [0.1, 0.2, 0.3], agent.gamma: [0.7, 0.8, 0.9]}"
    return swept(tmp_path_factory.mktemp("two"), text)


def figures(study):
    with figure_style():
        found = {s.name: s.content for s in study_sections(study) if hasattr(s.content, "axes")}
        for figure in found.values():
            FigureCanvasAgg(figure).draw()
    return found


def legends(figure):
    return [axes.get_legend() for axes in figure.axes if axes.get_legend()]


@pytest.mark.parametrize("study", ["thirty", "two_keys"])
def test_nothing_runs_off_a_figure_or_over_another_part(study, request):
    drawn = figures(request.getfixturevalue(study))
    assert set(drawn) == {"heat-map", "grid", "box-size", "curves"}
    for name, figure in drawn.items():
        boxes = [each.get_window_extent() for each in legends(figure)]
        boxes += [axes.get_tightbbox() for axes in figure.axes if axes.axison]
        page = figure.bbox.padded(1)
        assert all(page.contains(*box.min) and page.contains(*box.max) for box in boxes), name
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2)), name
        assert min(axes.bbox.height for axes in figure.axes if axes.axison) > 0.8 * figure.dpi
    rows = [label.get_window_extent() for label in drawn["heat-map"].axes[0].get_yticklabels()]
    assert not any(a.overlaps(b) for a, b in combinations(rows, 2))


def test_one_numeric_key_gives_lines_and_two_a_heat_map(thirty, two_keys):
    lines = figures(thirty)["grid"]
    assert sum(len(each.get_texts()) for each in legends(lines)) == 10
    assert list(lines.axes[0].lines[0].get_xdata()) == [0.001, 0.01, 0.1]
    assert (lines.axes[0].get_xlabel(), lines.axes[0].get_xscale()) == ("agent.tau", "log")

    axes = figures(two_keys)["grid"].axes[0]
    rows = [r for r in two_keys.results if (r["agent.tau"], r["agent.gamma"]) == (0.3, 0.7)]
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("agent.tau", "agent.gamma")
    assert axes.images[0].get_array()[2, 0] == 50 * (rows[0]["hit"] + rows[2]["hit"])


def test_figures_say_themselves_what_they_show(two_keys):
    drawn = figures(two_keys)
    assert drawn["curves"].axes[0].get_ylabel() == "success in exploring episodes (%)"
    [legend] = legends(drawn["box-size"])
    assert legend.get_title().get_text() == "Means over 2 seeds. Bars: their range."
    assert "paper" not in legend.get_texts()[-1].get_text()
    *ours, stars = (line for line in drawn["box-size"].axes[0].lines if line.get_marker() != "None")
    assert not set(stars.get_xdata()) & {x for line in ours for x in line.get_xdata()}


def test_only_the_sizes_of_regions_get_a_times_sign():
    assert with_times("0.6x1.1x0.6, 2x2; max 3x, run_1x2") == "0.6×1.1×0.6, 2×2; max 3x, run_1x2"
    assert r"0.3$\times$0.3 & \$x\$" in Grid(["a", "b"], [["0.3x0.3", "$x$"]]).latex()


def test_latex_is_boxes_by_methods_and_compiles_within_the_page(thirty, needs):
    cli("report", thirty.path, "--out=page.html")
    cli("table", "scripted", "random", "--episodes=1", "--out=table.tex")
    text = Path("page-files/success.tex").read_text()
    assert r"\toprule" in text and r"\hline" not in text
    assert "\n0.6$\\times$1.1$\\times$0.6 & " in text
    needs(shutil.which("pdflatex"), "texlive-latex-recommended")

    def compiled(*names):
        body = "".join(rf"\noindent\input{{{name}}}\par" for name in names)
        packages = r"\usepackage{booktabs}\usepackage[margin=1in]{geometry}\parindent0pt"
        source = rf"\documentclass{{article}}{packages}\begin{{document}}{body}\end{{document}}"
        command = ["pdflatex", "-halt-on-error", write(source)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    assert "Overfull" not in compiled("page-files/success.tex", "table.tex")
    compiled(*Path("page-files").glob("*.tex"))
