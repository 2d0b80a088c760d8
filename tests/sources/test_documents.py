import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document

from langchain_memu import InputError
from tests.support import ANA, run_python, texts


@pytest.mark.parametrize(
    ("sentence", "longest"), [("Bees fly in warm weather. ", 800), ("蜜蜂在晴天，飞得很远。", 200)]
)
def test_long_text_is_cut_at_sentence_ends(load, sentence, longest):
    found = texts(load("a.txt", sentence * 100))
    assert len(found) > 2
    assert all(text.endswith(sentence.strip()) and len(text) <= longest for text in found)


def test_a_heading_stays_with_its_section(load):
    body = "Bees fly in warm weather. " * 40
    found = texts(load("a.md", f"# Bees\n\n## Flight\n\n{body}\n\n## Honey\n\n{body}"))
    assert found[0].startswith("# Bees\n\n## Flight\n\nBees fly")
    assert any(text.startswith("## Honey\n\nBees fly") for text in found)


@given(st.lists(st.sampled_from(["\n", "# ", ". ", "。", " ", "bee" * 99, "蜂" * 90]), max_size=30))
def test_passages_hold_every_character_once(load, parts):
    text = "Start" + "".join(parts)
    found = texts(load("a.txt", text, modality="document"))
    assert "".join("".join(found).split()) == "".join(text.split())


def test_a_lazy_loaders_pages_are_grouped_by_source(service):
    pages = [("a.pdf", "one"), ("b.pdf", "two"), ("a.pdf", " "), ("a.pdf", "three"), (None, "four")]
    lazy = (Document(text, metadata={"source": source}) for source, text in pages)
    assert texts(service.memorize_sync(lazy, user=ANA)) == ["one", "three", "two", "four"]
    resources = service.list_resources(ANA)
    assert [resource["url"] for resource in resources] == ["a.pdf", "b.pdf", None]
    assert {resource["modality"] for resource in resources} == {"document"}


def test_one_document_is_the_same_as_its_text_with_a_modality(service):
    (item,) = service.memorize_sync(Document("I keep bees"), user=ANA)["items"]
    assert item["memory_type"] == "passage"
    assert service.memorize_sync("I keep bees", modality="document", user=ANA)["items"] == []


def test_a_generator_of_messages_keeps_its_first(service):
    assert texts(service.memorize_sync(iter(["one", "two"]), user=ANA)) == ["one", "two"]


@pytest.mark.parametrize(
    ("second", "message"),
    [("text", "separate calls"), (Document("", metadata={"source": "scan.pdf"}), "scan.pdf.*OCR")],
)
def test_one_bad_document_stores_none(service, second, message):
    with pytest.raises(InputError, match=message):
        service.memorize_sync([Document("good"), second], user=ANA)
    assert service.list_items(ANA) == []


@pytest.mark.slow
def test_the_splitter_loads_on_first_use_and_never_asks_for_torch():
    result = run_python(
        "import sys\n"
        "from langchain_memu.sources.documents import passages\n"
        "assert 'langchain_text_splitters' not in sys.modules\n"
        "asked = []\n"
        "class Watch:\n"
        "    def find_spec(self, name, *_): asked.append(name)\n"
        "sys.meta_path.insert(0, Watch())\n"
        "passages('bees')\n"
        "assert 'langchain_text_splitters' in asked\n"
        "assert not {'torch', 'transformers', 'sentence_transformers'} & set(asked)\n"
    )
    assert result.returncode == 0, result.stderr
