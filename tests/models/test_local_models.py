"""A local embedder follows its own files, and a store keeps the settings that wrote it."""

import pytest
from onnx import TensorProto

from langchain_memu import ConfigError, LocalEmbeddings, ModelError
from langchain_memu.store.chroma import signature
from tests.store.damage import damage, index_folder
from tests.support import ANA, texts
from tests.support.onnx_models import INPUTS, embedder, sentence_transformer, tokens

ENDS = {"[CLS]": 1, "[SEP]": 1}
MEAN = ENDS | {"bees": 2}
CLS = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
PROMPTS = {"query": "query ", "passage": "passage "}


def read(folder, text="bees bees", **given):
    """What the model saw of a document that was padded in its batch."""
    return tokens(LocalEmbeddings(folder, **given).embed_documents([text, "goats " * 5])[0])


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"pooling_mode_mean_tokens": True}, MEAN),
        (CLS, {"[CLS]": 1}),
        ({"pooling_mode": "cls"}, {"[CLS]": 1}),
        ({"pooling_mode_max_tokens": True}, ENDS | {"bees": 1}),
        ({"pooling_mode_lasttoken": True}, {"[SEP]": 1}),
    ],
)
def test_pooling_comes_from_the_files_unless_it_is_given(tmp_path, config, expected):
    embedder(tmp_path, sentence_transformer(config))
    assert read(tmp_path) == expected
    assert read(tmp_path, pooling="mean") == MEAN


def test_pooling_may_be_set_after_construction(tmp_path):
    model = LocalEmbeddings(embedder(tmp_path, sentence_transformer()))
    model.pooling = "cls"
    assert tokens(model.embed_query("bees")) == {"[CLS]": 1}


def test_prefixes_come_from_the_files_unless_they_are_given(tmp_path):
    model = LocalEmbeddings(embedder(tmp_path, sentence_transformer(prompts=PROMPTS)))
    assert tokens(model.embed_query("bees bees")) == MEAN | {"query": 1}
    assert read(tmp_path) == MEAN | {"passage": 1}
    assert read(tmp_path, document_prefix="") == MEAN
    assert "oboe" in tokens(LocalEmbeddings(tmp_path, query_prefix="oboe ").embed_query("bees"))


@pytest.mark.parametrize(
    "files",
    [
        {
            "sentence_bert_config.json": {"max_seq_length": 8},
            "config.json": {"max_position_embeddings": 99},
        },
        {"tokenizer_config.json": {"model_max_length": 8}},
        {
            "tokenizer_config.json": {"model_max_length": 1e30},
            "config.json": {"model_type": "xlm-roberta", "max_position_embeddings": 10},
        },
    ],
)
def test_a_long_text_is_read_in_the_models_windows_each_with_the_prefix(tmp_path, files):
    embedder(tmp_path, files)
    text, lead = "bees " * 10 + "oboe " * 5, ENDS | {"passage": 1}
    assert read(tmp_path, text, document_prefix="passage ") == lead | {"bees": 3.33, "oboe": 1.67}
    assert read(tmp_path, text, window=100) == ENDS | {"bees": 10, "oboe": 5}


def test_a_window_larger_than_a_batch_is_read(tmp_path):
    assert read(embedder(tmp_path), "bees " * 1500, window=2000)["bees"] == pytest.approx(
        1500, 1e-3
    )


def test_text_is_lowered_if_the_files_say_so(tmp_path):
    embedder(tmp_path, {"sentence_bert_config.json": {"do_lower_case": True}})
    assert read(tmp_path, "BEES Bees") == MEAN


@pytest.mark.parametrize(
    "graph",
    [
        {"inputs": ["input_ids"]},
        {"inputs": [*INPUTS, "position_ids"], "kind": TensorProto.INT32},
        {"external": True},
        {"graph": "model.onnx"},
        {"pooled": "pooler_output"},
    ],
    ids=str,
)
def test_the_graph_decides_its_inputs_and_outputs(tmp_path, graph):
    assert read(embedder(tmp_path, **graph)) == MEAN


def test_a_graph_that_holds_all_the_modules_is_taken_at_its_word(tmp_path):
    embedder(tmp_path, sentence_transformer(extra=["Dense"]), pooled="sentence_embedding")
    assert read(tmp_path) == {"bees": 1}


@pytest.mark.parametrize(
    ("files", "graph", "cause"),
    [
        (sentence_transformer(extra=["Dense"]), {}, "Dense module"),
        (sentence_transformer({"pooling_mode_weightedmean_tokens": True}), {}, "weightedmean"),
        (sentence_transformer(CLS | {"pooling_mode_max_tokens": True}), {}, "cls_token and max"),
        (sentence_transformer({"include_prompt": False}, PROMPTS), {}, "leaves out the prefix"),
        ({"modules.json": sentence_transformer()["modules.json"]}, {}, "lacks 1_Pooling"),
        ({"modules.json": [7]}, {}, "Could not load"),
        ({}, {"inputs": [*INPUTS, "task_id"]}, "task_id"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, files, graph, cause):
    with pytest.raises(ModelError, match=cause):
        read(embedder(tmp_path, files, **graph))


@pytest.mark.parametrize("given", [{"pooling": "sum"}, {"window": 2}, {"query_prefix": 1}])
def test_bad_keywords_are_refused(given):
    with pytest.raises(ConfigError):
        LocalEmbeddings(**given)


def test_multilingual_names_a_repository_unless_a_model_folder_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "multilingual").mkdir()
    assert LocalEmbeddings("multilingual").model.startswith("sentence-transformers/")
    embedder(tmp_path / "multilingual")
    assert LocalEmbeddings("multilingual").model == "multilingual"


@pytest.fixture
def old_store(make_service, tmp_path, monkeypatch):
    """A store that was written with no regard to the model's files, and then that model."""
    with monkeypatch.context() as patch:
        patch.setattr(signature, "_FOLLOWS_FILES", "unrelated")
        with make_service(path=tmp_path / "store", embeddings=embedder(tmp_path / "bare")) as old:
            old.memorize_sync(["bees", "goats", "oboe"], user=ANA)
            old.purge()  # Which makes Chroma save its index.
    files = sentence_transformer(CLS, PROMPTS, ["Dense"])
    return {"path": tmp_path / "store", "embeddings": embedder(tmp_path / "model", files)}


def closest(service, query):
    return service.retrieve_sync(query, ANA, item={"ranking": "similarity"})["items"][0]


@pytest.mark.parametrize("is_damaged", [False, True])
def test_an_older_store_is_searched_and_written_as_it_began(make_service, old_store, is_damaged):
    if is_damaged:
        damage(index_folder(old_store["path"]))
    service, second = make_service(**old_store), make_service(**old_store)
    service.memorize_sync("honey", user=ANA)
    for word in ("goats", "honey"):
        found = closest(second, word)
        assert (found["summary"], found["score"]) == (word, pytest.approx(1, abs=1e-3))


def test_a_new_store_keeps_following_the_files(make_service, tmp_path):
    model = embedder(tmp_path / "model", sentence_transformer(prompts=PROMPTS))
    with make_service(path=tmp_path / "store", embeddings=model) as service:
        service.memorize_sync("bees", user=ANA)
    reopened = make_service(path=tmp_path / "store", embeddings=model)
    assert closest(reopened, "bees")["score"] == pytest.approx(0.75, abs=1e-3)


def test_the_multilingual_model_finds_chinese_by_meaning(make_service, multilingual):
    service = make_service(embeddings=multilingual)
    service.memorize_sync(["我养了一只小狗", "房租周一到期", "我讨厌橄榄"], user=ANA)
    for query in ("宠物", "Which pet do I have?"):
        assert texts(service.retrieve_sync(query, ANA))[0] == "我养了一只小狗"
