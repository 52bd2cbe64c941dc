"""`report`: one HTML page that opens offline, with its figures and tables as files beside it."""

import base64
import io
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reacher.errors import InputError
from reacher.files import PathLike
from reacher.reports.grid import Grid
from reacher.reports.report_files import check_destination, store_report
from reacher.reports.report_files import files_folder as files_folder
from reacher.runs import STUDY_FILE, Run, finished_run
from reacher.study.folder import Study, open_study

if TYPE_CHECKING:
    from reacher.reports.sections import Section

DEFAULT_EPISODES = 200
MAX_EPISODES = 50_000


def report(
    source: Run | Study | PathLike | None = None,
    *,
    out: PathLike | None = None,
    episodes: int = DEFAULT_EPISODES,
    force: bool = False,
) -> Path:
    """Write the report of a run or a study, and return the page's path.

    Figures (PNG, PDF) and tables (Markdown, LaTeX) go into the folder `STEM-files` beside it.

    Args:
        source: A run's or a study's folder. None: the newest finished run.
        out: None: `report.html` in that folder.
        episodes: For each table row of a run's report. Its failure map has 15 times as many.
        force: Replace files that are not an earlier report's, or that were edited since.
    """
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {episodes}")
    if not isinstance(source, Run | Study | None) and (Path(source) / STUDY_FILE).exists():
        source = open_study(source)
    subject = source if isinstance(source, Study) else finished_run(source)
    page = Path(out or subject.path / "report.html")
    check_destination(page, force)

    import jinja2

    from reacher.reports.sections import run_sections, study_sections
    from reacher.reports.style import figure_style

    attachments: dict[str, bytes] = {}
    with figure_style():
        found = (
            study_sections(subject)
            if isinstance(subject, Study)
            else run_sections(subject, episodes)
        )
        sections = [_embed(section, attachments) for section in found if section.content]
    template = files(__package__).joinpath("page.html.j2").read_text("utf-8")
    title = subject.path.name if subject.path.is_absolute() else str(subject.path)
    html = jinja2.Template(template, autoescape=True).render(
        title=title, run=subject if isinstance(subject, Run) else None, sections=sections
    )
    store_report(page, html, attachments, force)
    return page


def _embed(section: "Section", attachments: dict[str, bytes]) -> dict[str, Any]:
    """The section as the template takes it. Adds its files to `attachments`."""
    content, shown = section.content, {"title": section.title, "caption": section.caption}
    if isinstance(content, str | None):
        return shown | {"text": content or ""}
    if isinstance(content, Grid):
        attachments[f"{section.name}.md"] = content.markdown().encode(errors="replace")
        attachments[f"{section.name}.tex"] = content.latex().encode(errors="replace")
        return {**shown, "grid": content}
    for kind in ("pdf", "png"):
        image = io.BytesIO()
        content.savefig(image, format=kind)
        attachments[f"{section.name}.{kind}"] = image.getvalue()
    return shown | {"png": base64.b64encode(image.getvalue()).decode()}
