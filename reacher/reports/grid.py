"""A table of text cells, laid out for a terminal, Markdown or LaTeX. The cells stay text."""

import re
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
}
MISSING = "-"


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


@dataclass
class Grid:
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    labels: int = 1
    """How many leading columns are names, and so left-aligned."""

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
        def line(row: list[str]) -> str:
            cells = (printable(cell).translate(str.maketrans(_LATEX)) for cell in row)
            return " & ".join(cells) + r" \\"

        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        lines = [
            *(f"% {printable(note)}" for note in self.notes),
            f"\\begin{{tabular}}{{{columns}}}",
            r"\hline",
            line(self.header),
            r"\hline",
            *map(line, self.rows),
            r"\hline",
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"
