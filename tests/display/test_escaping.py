"""Whatever text a result holds, it adds no markup and no terminal control to a figure."""

import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from langchain_memu import display

HOSTILE = "\"'><script>alert(1)</script></text></svg><img src=x onerror=alert(1)>]]><!--&lt;"
TAGS = {"svg", "title", "style", "rect", "text", "polyline", "path", "circle"}
TAGS |= {"div", "b", "small", "details", "summary", "table", "tbody", "tr", "td"}
PIECES = st.sampled_from([HOSTILE, "\x00", "\x1b[2J", "\u202e", "\uffff", "\ud800", "\r", "花生"])


def figures(text):
    """Every figure, with `text` in every place that a user or a model can write to."""
    ranked = {"score": 0.5, "reason": text}
    item = ranked | {"categories": [text], "signals": {text: 0.5}, "said_at": "2025-01-01"}
    item |= dict.fromkeys(["summary", "memory_type", "speaker", "resource_id"], text)
    item |= {"metadata": {text: text}, "expires_at": text, "restores": [{"summary": text}]}
    item |= {"shared": True, "scope": {"user_id": text}}
    resource = ranked | dict.fromkeys(["id", "modality", "caption", "excerpt", "url"], text)
    costs = {"round": 1, "milliseconds": 1, "model_calls": 0, "tokens": 0, "decision": text}
    context = dict.fromkeys(["original_query", "rewritten_query", "next_step_query"], text) | {
        "categories": [ranked | {"name": text, "summary": text}],
        "profile": [item | {"kind": "instruction", "pinned": True, "quote": f"{text}!"}],
        "items": [item],
        "resources": [resource],
        "trace": [costs | {"name": name} for name in ("route_intention", "build_response")],
        "warnings": [text],
    }
    breakdown = {f"{text}!": 1, "weights": {f"{text}!": 1}}
    pair = {"query": text, "response": text, "composite_score": 1, "score_breakdown": breakdown}
    summary = {"count": 1, "f1": 0.5}
    return [
        display.show_layers(context),
        display.show_graph(context),
        display.show_timeline({text: context}),
        display.show_scores(context),
        display.show_scores([pair]),
        display.show_history([item]),
        display.show_comparison({text: {"overall": summary, "by_type": {text: summary}}}),
    ]


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = set(), "", ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += str(attributes)

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
@given(st.lists(PIECES | st.text(), max_size=4).map("".join))
@example(HOSTILE)
@example("\ud800")
def test_text_never_becomes_markup_or_control(text):
    for figure in figures(text):
        page = Page(figure.markup)
        assert page.tags <= TAGS and "alert" not in page.attributes
        assert not re.search("[\x00\x1b\r\u202e\ud800]", figure.markup + str(figure))
        if figure.markup.startswith("<svg"):
            ElementTree.fromstring(figure.markup)


def test_text_is_still_there_to_read_in_a_saved_file(tmp_path):
    for figure in figures("<b>花生 & $x$"):
        figure.save(tmp_path / "figure")
        page = Page((tmp_path / "figure").read_text("ascii"))
        assert "<b>花生 & $x$" in page.text and "<b>花生 & $x$" in str(figure)
        assert "mathjax_ignore" in page.attributes
