"""Turn a column's cells into the type that its field asks for, and find those that cannot be."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from caloarena.scorer.tables.columns import Field, Kind, Unreadable

EMPTY = "empty"
ROUNDED = "rounded"
NOT_WHOLE = "not whole"
NOT_FINITE = "not finite"
NEGATIVE = "negative"
AMBIGUOUS = "ambiguous"

# What pandas, R, databases and spreadsheets write for a missing value.
_MISSING = ["", "NA", "NaN", "nan", "<NA>", "NULL", "null", "#N/A"]
# The exponent needs its sign, so that a hexadecimal label such as 1e3 stays text.
_DECIMAL = r"^[+-]?[0-9]+([.,][0-9]*)?([eE][+-][0-9]+)?$"
_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2},[0-9]{3}$"
# Unsigned labels from here up have the bit patterns of small negative ones.
_LOOKS_NEGATIVE = 2**64 - 2**32


@dataclass(frozen=True)
class Converted:
    """A column's values, and for each kind of fault a mask of the cells that have it."""

    values: pl.Series
    faults: dict[str, pl.Series]


def tidy(cells: pl.Series, field: Field) -> pl.Series:
    """Reduce any column to integers, floats or stripped text, with null for every spelling of a missing value."""
    dtype = cells.dtype
    if dtype.is_integer():
        return cells
    if dtype.is_float():
        cells = cells if dtype in (pl.Float32, pl.Float64) else cells.cast(pl.Float32)
        return cells if _surely_finite(cells) else cells.fill_nan(None)
    if dtype == pl.Boolean:
        return cells.cast(pl.Int8)
    if dtype.is_nested() or dtype.is_temporal() or dtype.is_object():
        raise Unreadable(f"holds {dtype.base_type()} values in {field.name}, where numbers or text belong.")
    text = cells.cast(pl.String).str.strip_chars()
    missing = text == "" if field.kind is Kind.TEXT else text.is_in(_MISSING)
    return text.set(missing.fill_null(False), None) if missing.any() else text


def convert(cells: pl.Series, field: Field, *, decimal_comma: bool) -> Converted:
    """Convert tidied cells. `decimal_comma` says that 1,234 cannot mean a thousand and more."""
    faults: dict[str, pl.Series] = {}
    if field.kind is Kind.TEXT:
        values = cells.cast(pl.String)
    elif field.kind is Kind.LABEL:
        values = _labels(cells)
    elif field.kind in (Kind.ID, Kind.INTEGER):
        values, faults = _integers(cells, field.kind)
    else:
        values, faults = _floats(cells, field.kind, decimal_comma)
    if not field.signed:
        faults[NEGATIVE] = values < 0
    if cells.has_nulls() and not field.nullable:
        faults[EMPTY] = cells.is_null()
    return Converted(values.alias(field.name), {fault: mask for fault, mask in faults.items() if mask.any()})


def _whole_numbers(cells: pl.Series) -> pl.Series:
    """Return the cells that are exactly 64-bit integers, in some integer type, and null for the rest."""
    if cells.dtype.is_float():
        exact_below = 2.0**24 if cells.dtype == pl.Float32 else 2.0**53
        return _where((cells == cells.floor()) & (cells.abs() < exact_below), cells.cast(pl.Int64, strict=False))
    if cells.dtype.is_integer() and cells.dtype not in (pl.Int128, pl.UInt128):
        return cells
    whole = cells.cast(pl.Int128, strict=False)
    if cells.dtype == pl.String and whole.null_count() > cells.null_count():
        for spelling in _other_spellings(cells):
            whole = whole.fill_null(spelling.cast(pl.Int128))
            if not whole.has_nulls():
                break
    return _where(whole.is_between(-(2**63), 2**64 - 1), whole)


def _other_spellings(text: pl.Series) -> Iterator[pl.Series]:
    """Read 3.0 without passing through a float, then the rarer 3.00, 3,0 and 3e+00."""
    yield text.str.strip_suffix(".0").cast(pl.Int128, strict=False)
    numeric = text.str.contains(_DECIMAL)
    if numeric.any():
        text = _where(numeric, text).str.replace(",", ".", literal=True)
        yield _whole_numbers(text.cast(pl.Float64, strict=False))


def _where(condition: pl.Series, values: pl.Series) -> pl.Series:
    return values if condition.all(ignore_nulls=False) else pl.select(pl.when(condition).then(values)).to_series()


def _bit_patterns(whole: pl.Series) -> pl.Series:
    return whole.reinterpret(signed=True) if whole.dtype == pl.UInt64 else whole.cast(pl.Int64, wrap_numerical=True)


def _integers(cells: pl.Series, kind: Kind) -> tuple[pl.Series, dict[str, pl.Series]]:
    whole = _whole_numbers(cells)
    values = _bit_patterns(whole) if kind is Kind.ID else whole.cast(pl.Int64, strict=False)
    if values.null_count() == cells.null_count():
        return values, {}
    bad = values.is_null() & cells.is_not_null()
    text = cells.cast(pl.String)
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    rounded = (number.is_finite() & (number.abs() >= 2**24) & (number == number.floor())).fill_null(False)
    rounded &= bad & text.str.contains("[.,eE]") & (kind is Kind.ID)
    return values, {ROUNDED: rounded, NOT_WHOLE: bad & ~rounded}


def _labels(cells: pl.Series) -> pl.Series:
    whole = _whole_numbers(cells)
    if whole.dtype in (pl.UInt64, pl.Int128) and (whole >= _LOOKS_NEGATIVE).any():
        whole = _where(whole < _LOOKS_NEGATIVE, whole)
    codes = _bit_patterns(whole)
    if codes.null_count() == cells.null_count():
        return codes
    hashes = _where(cells.is_not_null(), cells.cast(pl.String).hash().reinterpret(signed=True))
    return codes.fill_null(hashes)


def _floats(cells: pl.Series, kind: Kind, decimal_comma: bool) -> tuple[pl.Series, dict[str, pl.Series]]:
    single = kind is Kind.FLOAT32 or (kind is Kind.REAL and cells.dtype == pl.Float32)
    faults = {}
    numbers = cells
    if cells.dtype == pl.String and (commas := cells.str.contains(",", literal=True)).any():
        numbers = cells.str.replace(",", ".", literal=True)
        may_be_thousands = not decimal_comma and cells.filter(commas).str.contains(_THOUSANDS).all()
        if may_be_thousands or cells.str.contains(".", literal=True).any():
            faults[AMBIGUOUS] = commas
    values = numbers.cast(pl.Float32 if single else pl.Float64, strict=False)
    if values.has_nulls() or not _surely_finite(values):
        faults[NOT_FINITE] = ~values.is_finite().fill_null(False) & cells.is_not_null()
    return values, faults


def _surely_finite(floats: pl.Series) -> bool:
    """One sum is many times quicker than a mask, which tells in a table of hundreds of columns."""
    return math.isfinite(floats.sum())
