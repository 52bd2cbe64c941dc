"""A table of text cells, laid out for a terminal, Markdown or LaTeX. The cells stay text."""

import re
import textwrap
from dataclasses import dataclass, field

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "×": r"$\times$",
}
MISSING = "-"
PAGE_CHARACTERS = 88
"""About as many digits as fit across a page with margins of an inch."""
_HEADING_CHARACTERS, _LONGEST_WORD = 18, 50
_WIDTHS = re.compile(r"(?<![\w.])\d[\d.]*(x\d[\d.]*){1,2}(?!\w)")


def with_times(text: str) -> str:
    """The sizes of regions, as they are printed."""
    return _WIDTHS.sub(lambda size: size[0].replace("x", "×"), text)


def printable(text: str) -> str:
    """Without the control characters that would break a row or steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def percent(share: float | None, digits: int = 1) -> str:
    """Only a perfect score shows as 100."""
    if share is None:
        return MISSING
    return f"{100 * share if share >= 1 else min(100 * share, 100 - 10**-digits):.{digits}f}"


def with_interval(share: float | None, interval: tuple[float, float] | list[float] | None) -> str:
    span = f" [{percent(interval[0])}, {percent(interval[1])}]" if interval else ""
    return percent(share) + span


def _heading_lines(heading: str) -> list[str]:
    width = max([_HEADING_CHARACTERS, *map(len, heading.split())])
    return textwrap.wrap(heading, min(width, _LONGEST_WORD), break_on_hyphens=False) or [""]


@dataclass
class Grid:
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    labels: int = 1
    """How many leading columns are names, and so left-aligned."""
    fits_page: bool = False
    """In LaTeX, break its headings, and go on in another tabular where the page ends."""

    def text(self) -> str:
        rows = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines = [
            "  ".join(
                cell.ljust(width) if column < self.labels else cell.rjust(width)
                for column, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in rows
        ]
        return "\n".join([*lines, *[""] * bool(self.notes), *map(printable, self.notes)]) + "\n"

    def markdown(self) -> str:
        def escape(text: str) -> str:
            return re.sub(r"([\\`*_|<>&$~]|\](?=\())", r"\\\1", printable(text))

        rule = [":--"] * self.labels + ["--:"] * (len(self.header) - self.labels)
        rows = [map(escape, self.header), rule, *(map(escape, row) for row in self.rows)]
        lines = [f"| {' | '.join(row)} |" for row in rows]
        return "\n".join(lines) + "".join(f"\n\n{escape(note)}" for note in self.notes) + "\n"

    def latex(self) -> str:
        header = [[cell] for cell in self.header]
        if self.fits_page:
            header = list(map(_heading_lines, self.header))
        notes = ["Needs \\usepackage{booktabs}.", *map(printable, self.notes)]
        tabulars = (self._tabular(header, columns) for columns in self._blocks(header))
        return "".join(f"% {note}\n" for note in notes) + "\\par\\medskip\n".join(tabulars)

    def _blocks(self, header: list[list[str]]) -> list[list[int]]:
        """The columns of each tabular."""
        cells = ([*lines, *(row[at] for row in self.rows)] for at, lines in enumerate(header))
        widths, names = [max(map(len, each)) + 2 for each in cells], list(range(self.labels))
        blocks = [[*names]]
        for column in range(self.labels, len(header)):
            too_wide = sum(widths[at] for at in (*blocks[-1], column)) > PAGE_CHARACTERS
            if self.fits_page and too_wide and blocks[-1] != names:
                blocks.append([*names])
            blocks[-1].append(column)
        return blocks

    def _tabular(self, header: list[list[str]], columns: list[int]) -> str:
        def escaped(cell: str) -> str:
            return with_times(printable(cell)).translate(str.maketrans(_LATEX))

        def stacked(lines: list[str]) -> str:
            text = r" \\ ".join(map(escaped, lines))
            return rf"\shortstack[r]{{{text}}}" if lines[1:] else text

        rows = [[stacked(header[at]) for at in columns]]
        rows += [[escaped(row[at]) for at in columns] for row in self.rows]
        first, *body = (" & ".join(row) + r" \\" for row in rows)
        alignment = "".join("l" if at < self.labels else "r" for at in columns)
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", first, r"\midrule", *body]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"]) + "\n"
