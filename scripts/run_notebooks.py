"""Execute the notebooks in place, and redraw the manual's graph. Arguments name some of them."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

from langchain_memu import LocalEmbeddings
from langchain_memu.display import show_graph

ROOT = Path(__file__).parent.parent
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def execute(path: Path) -> nbformat.NotebookNode:
    """Run a notebook in a new kernel and an empty directory, and return it with its outputs."""
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(notebook, timeout=300, record_timing=False)
    with TemporaryDirectory() as directory:
        return client.execute(cwd=directory)


if __name__ == "__main__":
    LocalEmbeddings().embed_query("Download the model now, so that no output shows its progress.")
    for path in [Path(name) for name in sys.argv[1:]] or NOTEBOOKS:
        print(path.name, flush=True)
        nbformat.write(execute(path), path)
    show_graph().save(ROOT / "docs/graph.svg")
