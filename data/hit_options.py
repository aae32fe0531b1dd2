"""The options that map another detector's columns and units onto ours. Importing them loads no numeric library."""

from caloarena.data.preparer import Option

# Option → the columns that it scales, and each unit's size in ours. The first unit is ours.
UNITS = {
    "length_unit": (("posx", "posy", "posz"), {"cm": 1.0, "mm": 0.1, "m": 100.0}),
    "energy_unit": (("E",), {"GeV": 1.0, "MeV": 1e-3, "keV": 1e-6, "TeV": 1e3}),
    "time_unit": (("T",), {"ns": 1.0, "ps": 1e-3, "us": 1e3, "s": 1e9}),
}

HIT_OPTIONS = (
    Option(
        "column",
        str,
        "Take one of our columns from yours, as in posx=x. Write NAME=none to leave one out; "
        "with event=none each file is one event.",
        multiple=True,
    ),
    Option("tree", str, "The tree to read, where a ROOT file has several."),
    *(
        Option(name, str, f"Unit of {', '.join(columns)} in your files: {', '.join(sizes)}.", default=next(iter(sizes)))
        for name, (columns, sizes) in UNITS.items()
    ),
)
