import nbformat
import requests
from nbclient import NotebookClient

from tests.support.server import Server


def test_the_starter_notebook_reaches_the_demos_board(tmp_path):
    with Server(tmp_path / "home", "demo") as server:
        served = requests.get(f"{server.url}/competitions/clustering/starter.ipynb")
        notebook = nbformat.reads(served.content, as_version=4)
        token = server.add_user("student")["token"]
        settings = {"CALOARENA_URL": server.url, "CALOARENA_TOKEN": token, "IPYTHONDIR": str(tmp_path / "ipython")}
        NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute(env=server.environment | settings)
        board = server.api("GET", "/competitions/clustering/leaderboard", token).json()["entries"]

    (entry,) = (entry for entry in board if entry["team"] == "student")
    assert entry["score"] > 0.82
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any(f"Public score: {entry['score']:.4f}" in output.get("text", "") for output in outputs)
    assert sum("application/vnd.plotly.v1+json" in output.get("data", {}) for output in outputs) == 2
