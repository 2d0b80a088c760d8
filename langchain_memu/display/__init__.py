"""Pictures and tables of results, for notebooks. They need no network, script or plotting library.

Each function returns a figure. A notebook shows it, `print` gives its text form, and
`figure.save(path)` writes its SVG or HTML. Stored text is always escaped.

Example:
    context = service.retrieve_sync("What can't I eat?", {"user_id": "u1"}, explain=True)
    show_scores(context).save("scores.svg")
"""

from langchain_memu.display.comparison import show_comparison
from langchain_memu.display.history import show_history
from langchain_memu.display.layers import show_layers
from langchain_memu.display.scores import show_scores
from langchain_memu.display.trace import show_graph, show_timeline

__all__ = [
    "show_comparison",
    "show_graph",
    "show_history",
    "show_layers",
    "show_scores",
    "show_timeline",
]
