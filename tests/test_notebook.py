from pathlib import Path

import nbformat
from nbclient import NotebookClient

from tests.support.server import Server

NOTEBOOK = Path(__file__).parents[1] / "notebooks" / "starter.ipynb"


def test_the_starter_notebook_reaches_the_demos_board(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    with Server(tmp_path / "home", "demo") as server:
        token = server.add_user("student")["token"]
        settings = {"CALOARENA_URL": server.url, "CALOARENA_TOKEN": token, "IPYTHONDIR": str(tmp_path / "ipython")}
        NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute(env=server.environment | settings)
        board = server.api("GET", "/competitions/clustering/leaderboard", token).json()["entries"]

    (entry,) = (entry for entry in board if entry["team"] == "student")
    assert entry["score"] > 0.82
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any(f"Public score: {entry['score']:.4f}" in output.get("text", "") for output in outputs)
    assert sum("application/vnd.plotly.v1+json" in output.get("data", {}) for output in outputs) == 2
