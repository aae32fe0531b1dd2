import re

import pytest

from caloarena.scorer.bundle import MANIFEST_NAME, Bundle, Column, Manifest, PublicFile
from caloarena.scorer.errors import BundleError

MANIFEST = Manifest("energy", "Pions", "A\nB", "C", "test.hdf5", (PublicFile("a", "b", 1, (Column("E", "d"),)),))


def edited(folder, old, new):
    MANIFEST.write(folder)
    path = folder / MANIFEST_NAME
    path.write_bytes(re.sub(old, new, path.read_text()).encode())
    return folder


def test_a_manifest_may_be_saved_by_notepad(tmp_path):
    path = edited(tmp_path, "\n", "\r\n") / MANIFEST_NAME
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes())
    assert Bundle.open(tmp_path).manifest == MANIFEST


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Pions"', "2027", "title must be some text"),
        ('"Pions"', '""', "title must be some text"),
        ("title", "titel", "lacks the key 'title'"),
        ("format_version = 1", 'format_version = "1"', "format_version must be a whole number"),
        ("format_version = 1", "format_version = 2", "Upgrade"),
    ],
)
def test_a_slip_in_an_edited_manifest_is_named(tmp_path, old, new, message):
    with pytest.raises(BundleError, match=message):
        Bundle.open(edited(tmp_path, old, new))
