import numpy as np
import pytest

from langchain_memu import LocalEmbeddings, MemoryService, ModelError
from langchain_memu.models.model_files import find_files
from langchain_memu.testing import HashingEmbeddings
from tests.support import ANA, run_python, texts
from tests.support.watching import WatchedEmbeddings


def test_the_default_finds_by_meaning(local_model):
    with MemoryService() as service:
        service.memorize_sync(
            ["I adopted a greyhound", "Rent is due Monday", "I hate olives"], user=ANA
        )
        assert (
            texts(service.retrieve_sync("Which pet do I have?", ANA))[0] == "I adopted a greyhound"
        )


def test_a_vector_does_not_depend_on_its_batch(local_model):
    batch = ["short", "a much longer sentence about bees " * 70, ""]
    alone = [local_model.embed_query(text) for text in batch]
    assert np.allclose(local_model.embed_documents(batch), alone, atol=1e-5)


def test_the_end_of_a_long_message_is_found_by_vector(make_service, local_model):
    service = make_service(embeddings=local_model)
    long = (
        "The quarterly budget meeting ran late again. " * 200
        + "\nI adopted a greyhound puppy. " * 6
    )
    service.memorize_sync([long, "I water the garden", "The animal documentary was dull"], user=ANA)
    assert (
        texts(service.retrieve_sync("my new dog", ANA, item={"ranking": "similarity"}))[0] == long
    )


def test_only_the_start_of_a_long_reply_is_embedded_and_its_end_is_found_by_keyword(make_service):
    reply = "Here are some tips for your garden. " * 200 + "Mulch the rhubarb."
    service = make_service(embeddings=(embeddings := WatchedEmbeddings()))
    service.memorize_sync(["Any tips?", ("ai", reply), "I water the garden"], user=ANA)
    assert sum(map(len, (text for text in embeddings.seen if "tips for" in text))) < 600
    assert texts(service.retrieve_sync("rhubarb", ANA))[0] == reply


def test_a_folder_stands_in_for_the_hub_model(make_service, local_model, tmp_path):
    folder = find_files(local_model.model).folder
    with make_service(path=tmp_path, embeddings=local_model) as service:
        service.memorize_sync("I keep bees", user=ANA)
    reopened = make_service(path=tmp_path, embeddings=folder)
    assert texts(reopened.retrieve_sync("honey", ANA)) == ["I keep bees"]


@pytest.mark.slow
def test_a_cached_model_needs_no_network(local_model):
    done = run_python(
        "import pytest_socket, langchain_memu; pytest_socket.disable_socket();"
        "print(len(langchain_memu.LocalEmbeddings().embed_query('bees')))"
    )
    assert done.stdout.strip() == "384", done.stderr


def test_a_folder_without_a_model_says_what_it_needs(tmp_path):
    with pytest.raises(ModelError, match=r"tokenizer\.json"):
        LocalEmbeddings(tmp_path).embed_query("bees")


@pytest.mark.parametrize("vector", [[float("nan")] * 384, [1.0] * 5, [], None])
def test_unsound_vectors_are_refused_and_nothing_is_stored(make_service, vector):
    class Faulty(HashingEmbeddings):
        def embed_query(self, text):
            return vector if "goats" in text else super().embed_query(text)

    service = make_service(embeddings=Faulty())
    service.memorize_sync("I keep bees", user=ANA)
    for messages in (["goats"], ["I row", "goats"]):
        with pytest.raises(ModelError):
            service.memorize_sync(messages, user=ANA)
    assert texts(service.retrieve_sync("bees", ANA)) == ["I keep bees"]
