import pytest
from click.testing import CliRunner
from langchain_core.documents import Document

from langchain_memu import ConfigError, LocalReranker, ModelError
from langchain_memu.cli import main
from tests.support import ANA, onnx_models, texts


@pytest.fixture
def folder(tmp_path):
    return onnx_models.cross_encoder(tmp_path / "reranker")


def ranked(reranker, contents, query="honey honey honey"):
    documents = [Document(text) for text in contents]
    return [d.page_content for d in reranker.compress_documents(documents, query)]


def test_documents_come_back_as_scored_copies_best_first(folder):
    given = [Document("bees bees", id="a"), Document("honey", id="b", metadata={"page": 2})]
    found = LocalReranker(folder).compress_documents(given, "honey honey")
    assert [(d.id, d.metadata) for d in found] == [
        ("b", {"page": 2, "relevance_score": pytest.approx(0.731, abs=1e-3)}),
        ("a", {"relevance_score": 0.5}),
    ]
    assert given[1].metadata == {"page": 2}
    assert ranked(LocalReranker(folder, top_n=1), ["", "honey"]) == ["honey"]
    assert ranked(LocalReranker(folder), []) == []


def test_a_long_pair_is_cut_to_the_window_and_a_long_query_leaves_room(tmp_path):
    onnx_models.cross_encoder(tmp_path, {"tokenizer_config.json": {"model_max_length": 16}})
    late = "bees " * 20 + "honey honey"
    assert ranked(LocalReranker(tmp_path), [late, "honey"], "oboe " * 99)[0] == "honey"
    assert ranked(LocalReranker(tmp_path, window=64), ["honey", late], "oboe")[0] == late


def test_a_service_blends_it_with_its_own_order_unless_told(make_service, folder):
    def search(config=None, **options):
        service = make_service(reranker=LocalReranker(folder), retrieve_config=config)
        service.memorize_sync(
            ["bees", "bees hum", "bees hum and fly", "bees do make good honey"], user=ANA
        )
        return texts(service.retrieve_sync("bees", ANA, **options))

    similar = {"ranking": "similarity"}
    assert search({"item": similar}).index("bees do make good honey") == 1
    assert search({"item": similar | {"rerank_weight": 1}})[0] == "bees do make good honey"
    assert search(item=similar | {"rerank_weight": 1})[0] == "bees do make good honey"


def test_an_embedder_is_no_reranker(make_service, tmp_path):
    reranker = LocalReranker(onnx_models.embedder(tmp_path))
    with pytest.raises(ModelError, match="one score"):
        ranked(reranker, ["bees"])
    service = make_service(reranker=reranker)
    service.memorize_sync("bees", user=ANA)
    assert "reranker failed" in service.retrieve_sync("bees", ANA)["warnings"][0]


@pytest.mark.parametrize("given", [{"top_n": 0}, {"window": 1}, {"model": 3}])
def test_bad_arguments_are_refused(given):
    with pytest.raises(ConfigError):
        LocalReranker(**given)


def test_the_command_line_reranks_or_stops(folder, tmp_path):
    store = ["--path", tmp_path / "store", "--embeddings", onnx_models.embedder(tmp_path / "model")]

    def run(*arguments):
        return CliRunner().invoke(main, list(map(str, [*arguments, *store])))

    run("remember", "bees", "--user", "ana")
    search = ["retrieve", "bees", "--user", "ana", "--json", "--reranker"]
    assert "rag and reranker" in run(*search, folder).stdout
    assert "must hold tokenizer.json" in run(*search, tmp_path).stderr
    assert "must hold tokenizer.json" in run("serve", "--reranker", tmp_path).stderr


@pytest.mark.parametrize(
    ("query", "contents"),
    [
        ("What can't I eat?", ["I can't swim.", "Rent is due.", "I can't have peanuts or milk."]),
        ("我养了什么宠物？", ["我养成了早起的习惯", "房租周一到期", "我养了一只小狗"]),
    ],
)
def test_the_default_reads_english_and_chinese(cross_encoder, query, contents):
    assert ranked(cross_encoder, contents, query)[0] == contents[-1]
