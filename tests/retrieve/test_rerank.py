import pytest
from langchain_core.documents import BaseDocumentCompressor, Document

from langchain_memu import ConfigError
from tests.support import ANA, texts

NOTES = ["bees", "bees and goats", "bees, goats and a long row of hens", "tax"]


class LongestFirst(BaseDocumentCompressor):
    keep: int = 10

    def compress_documents(self, documents, query, callbacks=None):
        if not self.keep:
            raise TimeoutError("slow")
        longest = sorted(documents, key=lambda document: -len(document.page_content))
        return [Document(d.page_content, metadata=d.metadata) for d in longest[: self.keep]]


@pytest.fixture
def search(make_service):
    def run(reranker, **item):
        service = make_service(reranker=reranker)
        for note in NOTES:
            service.memorize_sync(note, user=ANA)
        return service.retrieve_sync("bees", ANA, item=item, explain=True)

    return run


def test_the_reranker_sees_past_top_k_and_sets_the_order(search):
    first, second = items = search(LongestFirst(), top_k=2)["items"]
    assert texts(items) == [NOTES[2], NOTES[1]]
    assert first["score"] > second["score"]
    assert sum(first["signals"].values()) == pytest.approx(first["score"], abs=1e-5)


def test_what_it_leaves_out_is_dropped_unless_it_is_only_blended_in(search):
    assert texts(search(LongestFirst(keep=1))) == [NOTES[2]]
    assert len(texts(search(LongestFirst(keep=1), rerank_weight=0.5))) == 4
    assert texts(search(LongestFirst(), rerank_weight=0.05))[0] == "bees"


def test_a_failing_reranker_is_a_warning(search):
    context = search(LongestFirst(keep=0), top_k=1)
    assert texts(context) == ["bees"]
    assert "reranker failed" in context["warnings"][0]


def test_a_reranker_must_be_a_compressor(make_service):
    with pytest.raises(ConfigError, match="BaseDocumentCompressor"):
        make_service(reranker=len)
