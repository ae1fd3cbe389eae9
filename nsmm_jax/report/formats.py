"""A table of a paper, as CSV, Markdown and LaTeX. Text stays text in each."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from nsmm_jax.experiments.panel.frame import spreadsheet_csv
from nsmm_jax.report.labels import GREEK
from nsmm_jax.runtime.display import Result, as_notebook_html

PAGE_LINES = 42
LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {letter: f"$\\{name}$" for name, letter in (GREEK | {"leq": "≤", "to": "→"}).items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "−": "$-$",
        "–": "--",
    }
    | {
        "<": "$<$",
        ">": "$>$",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "`": r"\textasciigrave{}",
    }
)


class Bold(str):
    """A cell to set in bold."""


@dataclass(frozen=True, repr=False, eq=False)
class Table(Result):
    """`frame` holds the numbers in full, and `cells` the text that is printed."""

    name: str
    title: str
    frame: pd.DataFrame
    cells: pd.DataFrame
    note: str
    widest: int = 8  # columns that fit across a page

    def headline(self) -> str:
        return f"{self.name.replace('_', ' ').capitalize()}. {self.title}"

    def tables(self) -> dict[str, pd.DataFrame]:
        return {self.name: self.frame}

    def notes(self) -> list[str]:
        return [self.note]

    def __repr__(self) -> str:
        return "\n".join([self.headline(), *(block.to_string() for block in self._blocks()), self.note])

    def _repr_html_(self) -> str:
        parts = [f"<h4>{html.escape(self.headline())}</h4>"]
        for block in self._blocks():
            header, *rows = _rows(block, html.escape, "<strong>{}</strong>")
            heading = f'<td colspan="{len(header)}" style="text-align: left">'
            body = (f"<tr>{'<td>' if row[1:] else heading}{'</td><td>'.join(row)}</td></tr>" for row in rows)
            head = f"<thead><tr><th>{'</th><th>'.join(header)}</th></tr></thead>"
            parts.append(f"<table>{head}<tbody>{''.join(body)}</tbody></table>")
        return as_notebook_html("\n".join([*parts, f"<p>{html.escape(self.note)}</p>"]))

    def to_csv(self) -> str:
        return spreadsheet_csv(self.frame)

    def to_markdown(self) -> str:
        lines = [f"**{markdown(self.headline())}**", ""]
        for block in self._blocks():
            header, *rows = _rows(block, markdown, "**{}**")
            rule = [":--"] + ["--:"] * block.shape[1]
            full = (row + [""] * (len(header) - len(row)) for row in [header, rule, *rows])
            lines += [*(f"| {' | '.join(row)} |" for row in full), ""]
        return "\n".join([*lines, markdown(self.note), ""])

    def to_latex(self) -> str:
        """A float that needs booktabs or, if it is longer than a page, longtables."""
        blocks = list(self._blocks())
        long = sum(len(block) + 2 for block in blocks) > PAGE_LINES
        caption, kind = rf"\caption{{{latex(self.title)}}}", "longtable" if long else "tabular"
        lines = [r"\begingroup\small"] if long else [r"\begin{table}[htbp]\centering\small", caption]
        for block in blocks:
            header, *rows = (
                " & ".join(row) + r" \\"
                if row[1:]
                else rf"\multicolumn{{{block.shape[1] + 1}}}{{l}}{{{row[0]}}} \\*"
                for row in _rows(block, latex, r"\textbf{{{}}}")
            )
            head = [r"\toprule", header, r"\midrule"]
            if long:
                first = [caption + r" \\"] if block is blocks[0] else [r"\noalign{\addtocounter{table}{-1}}"]
                head = [*first, *head, r"\endfirsthead", *head, r"\endhead"]
            columns = "l" + "r" * block.shape[1]
            lines += [
                rf"\begin{{{kind}}}{{{columns}}}",
                *head,
                *rows,
                r"\bottomrule",
                rf"\end{{{kind}}}\par\medskip",
            ]
        note = rf"\noindent\parbox{{\linewidth}}{{\footnotesize {latex(self.note)}}}"
        return "\n".join([*lines, note, r"\endgroup" if long else r"\end{table}", ""])

    def _blocks(self) -> Iterator[pd.DataFrame]:
        return (
            self.cells.iloc[:, at : at + self.widest] for at in range(0, self.cells.shape[1], self.widest)
        )


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!@:])", r"\\\1", " ".join(text.split()))


def latex(text: str) -> str:
    """Beyond Latin letters and the Greek of the models, it needs XeLaTeX or LuaLaTeX."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", text).split()).translate(LATEX)


def _rows(cells: pd.DataFrame, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """The header and then each row, labels included, in some markup. A heading is a row of one cell."""
    header = [cells.index.name or "", *cells.columns]
    body = (
        [left] if isinstance(left, Bold) else [left, *right]
        for left, right in zip(cells.index, cells.to_numpy(), strict=True)
    )
    return [
        [(bold if isinstance(cell, Bold) else "{}").format(escape(str(cell))) for cell in row]
        for row in [header, *body]
    ]
