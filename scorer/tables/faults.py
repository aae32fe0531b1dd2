"""Count the cells that cannot be used, and word the refusal."""

from dataclasses import dataclass, field

import polars as pl

from caloarena.scorer.tables import cells
from caloarena.scorer.tables.columns import EXAMPLES, counted, quote

ROUNDING_ADVICE = (
    "A spreadsheet or a float column keeps only about 15 digits: hold ids as 64-bit integers or as text throughout."
)

_WORDING = {
    cells.EMPTY: ("an empty {name}", "Every row needs a value there; NaN and NA count as empty."),
    cells.ROUNDED: ("a rounded {name}", ROUNDING_ADVICE),
    cells.NOT_WHOLE: ("a value of {name} that is not a 64-bit whole number", ""),
    cells.NOT_FINITE: ("a value of {name} that is not a finite number", ""),
    cells.NEGATIVE: ("a negative {name}", "It cannot be negative: set it to 0 there, or leave those rows out."),
    cells.AMBIGUOUS: (
        "a comma in {name} that may mark decimals or thousands",
        "Write numbers with a decimal point and no thousands separator.",
    ),
}


@dataclass
class Fault:
    """One kind of bad cell in one column."""

    column: str
    kind: str
    count: int
    examples: list[str] = field(default_factory=list)

    def absorb(self, later: "Fault") -> None:
        self.count += later.count
        self.examples = (self.examples + later.examples)[:EXAMPLES]

    def describe(self, *, complete: bool) -> str:
        what, advice = _WORDING[self.kind]
        rows = f"{'' if complete else 'at least '}{counted(self.count, 'row')}"
        examples = ", ".join(self.examples) + (", …" if self.count > len(self.examples) else "")
        return f"has {what.format(name=self.column)} in {rows}: {examples}. {advice}".rstrip()


def record(kind: str, column: pl.Series, mask: pl.Series, ids: pl.Series | None, places: pl.Series, unit: str) -> Fault:
    """Describe the masked cells by their place, and by their text or else their row's id."""
    rows = mask.arg_true()
    examples = []
    for row in rows.head(EXAMPLES):
        place = f"{unit} {places[row]:,}"
        if column[row] is not None:
            place += f" ({quote(column[row])})"
        elif ids is not None and ids[row] is not None:
            place += f" ({ids.name} {quote(ids[row])})"
        examples.append(place)
    return Fault(column.name, kind, len(rows), examples)
