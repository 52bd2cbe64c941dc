"""A report's page, which opens offline, and its figures and tables as files."""

import base64
import io
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

import jinja2

from reacher.reports.grid import Grid
from reacher.reports.sections import Section
from reacher.runs import Run


def render_page(
    title: str, run: Run | None, sections: Iterable[Section]
) -> tuple[str, dict[str, bytes]]:
    """The HTML, and the attachments by name."""
    attachments: dict[str, bytes] = {}
    shown = [_embed(section, attachments) for section in sections if section.content]
    template = files(__package__).joinpath("page.html.j2").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True).render(title=title, run=run, sections=shown)
    return page, attachments


def _embed(section: Section, attachments: dict[str, bytes]) -> dict[str, Any]:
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
