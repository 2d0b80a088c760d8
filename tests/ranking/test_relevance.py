from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import corpora
from langchain_memu.testing import HashingEmbeddings
from tests.support import ANA, BEN, texts

SMALL_TALK = [
    "I repainted the fence last weekend and my arms still ache.",
    "My train was late again so I read on the platform.",
    "We tried the new bakery and I loved the rye bread.",
    "I finally sorted my tax papers into folders.",
]


@pytest.fixture
def real(make_service, local_model):
    service = make_service(embeddings=local_model)
    service.memorize_sync(SMALL_TALK, user=ANA, at="2025-01-10")
    return service


def turn_by_turn(service, conversation, *turns, **arguments):
    for turn in turns:
        service.memorize_sync([turn], user=ANA, conversation_id=conversation, **arguments)


def test_an_answer_is_found_through_the_question_before_it_across_calls(real):
    turn_by_turn(real, "c", ("assistant", "What is your dog's name?"), "Biscuit, since you ask.")
    assert texts(real.retrieve_sync("What is my dog called?", ANA))[0] == "Biscuit, since you ask."


def test_an_assistants_long_answers_do_not_bury_what_the_user_said(real):
    turn_by_turn(real, "c0", "I'm allergic to peanuts.")
    for n in range(12):
        lecture = f"Food allergy tip {n}: if you are allergic to a food, read each label. " * 8
        turn_by_turn(real, f"c{n}", ("assistant", lecture))
    assert texts(real.retrieve_sync("What food am I allergic to?", ANA))[0].endswith("peanuts.")


def test_a_question_about_the_assistants_words_finds_them(real):
    turn_by_turn(
        real, "c", "I need a novel for the beach.", ("assistant", "Try the novel Piranesi.")
    )
    assert "Piranesi" in texts(real.retrieve_sync("Which novel did you recommend?", ANA))[0]


@pytest.mark.parametrize(
    ("fact", "question"),
    [
        ("My locker code is 4417.", "What is my locker code?"),
        ("我的柜子密码是4417", "我的柜子密码是什么"),
    ],
)
def test_earlier_askings_do_not_outrank_the_answer(real, fact, question):
    turn_by_turn(real, "told", fact)
    for n in range(3):
        turn_by_turn(real, f"asked{n}", question, ("assistant", "Let me look."))
    assert texts(real.retrieve_sync(question, ANA))[0] == fact


def test_a_named_speaker_is_preferred(real):
    for name, pet in (("Mia Wong", "cat"), ("Will", "dog"), ("小王", "fish")):
        real.memorize_sync(
            {"role": "user", "name": name, "content": f"My pet is a {pet}"}, user=ANA
        )
    for name, pet in (("mia's", "cat"), ("Will's", "dog"), ("小王的", "fish")):
        assert texts(real.retrieve_sync(f"What is {name} pet?", ANA))[0].endswith(pet)


def first_for(service, query):
    return service.retrieve_sync(query, ANA)["items"][0]


def test_speakers_who_share_a_name_are_told_apart(real):
    names = ["John Smith", "John Doe", "Speaker 1", "Speaker 2", "王小明", "李小红"]
    for name in names:
        real.memorize_sync({"role": "user", "name": name, "content": "I keep bees."}, user=ANA)
    asked = [*names[:4], "小明", "小红"]
    assert [first_for(real, f"What does {name} keep?")["speaker"] for name in asked] == names


def test_addressing_the_assistant_does_not_ask_for_its_words(real):
    turn_by_turn(
        real,
        "c",
        {"role": "user", "name": "Ana", "content": "I moved to Oslo."},
        {"role": "assistant", "name": "Aria", "content": "Good luck now that you have moved!"},
    )
    assert first_for(real, "Hey Aria, where did I move?")["speaker"] == "Ana"
    assert first_for(real, "What did Aria say when I moved?")["speaker"] == "Aria"


def test_the_labels_of_a_transcript_are_its_speakers(real):
    for n, line in enumerate([*SMALL_TALK, "I play the cello."]):
        turn_by_turn(real, f"c{n}", f"Mia: {line}", ("assistant", f"Tom: Nice, {n}."))
    turn_by_turn(real, "last", ("assistant", "Tom: I play the drums."))
    assert first_for(real, "What does Tom play?")["summary"] == "Tom: I play the drums."


def test_a_daily_repeat_does_not_fill_the_results(real):
    for session in corpora.chats("en")[0].sessions:
        corpora.memorize_session(real, ANA["user_id"], session)
    real.memorize_sync("The doctor switched my pills to 20 mg.", user=ANA, at="2025-01-01")
    for day in range(1, 29):
        text = "I took my morning pills" + "!."[day % 2]
        turn_by_turn(real, f"day{day}", text, at=f"2025-02-{day:02}")
    found = texts(real.retrieve_sync("Which pills do I take in the morning?", ANA))
    assert "The doctor switched my pills to 20 mg." in found
    assert all("morning pills" in text for text in found[:3])


@pytest.mark.parametrize(
    ("query", "dish"),
    [
        ("What did I cook in March 2025?", "risotto"),
        ("What did I cook last week?", "curry"),
        ("上个月 what did I cook?", "paella"),
    ],
)
def test_a_date_in_the_query_picks_when_it_was_said(real, query, dish):
    for at, cooked in (
        ("2025-03-04", "risotto"),
        ("2025-05-20", "paella"),
        ("2025-06-04", "curry"),
    ):
        real.memorize_sync(f"I cooked {cooked}.", user=ANA, at=at)
    assert dish in texts(real.retrieve_sync(query, ANA))[0]


def test_today_in_a_request_is_not_a_filter(real):
    real.memorize_sync("I love to cook risotto.", user=ANA, at="2024-01-01")
    real.memorize_sync("I think my neighbour has bought a drum kit.", user=ANA)
    assert "risotto" in texts(real.retrieve_sync("What should I cook today?", ANA))[0]


@pytest.mark.parametrize(
    ("note", "query"),
    [
        ("Mein Fahrrad steht im Keller", "Wo steht mein Fahrrad?"),
        ("고양이를 키워요", "고양이"),
        ("猫を飼っています", "猫"),
        ("ฉันเลี้ยงแมวสองตัว", "แมวของฉัน"),
        ("मेरी किताब मेज़ पर है।", "किताब कहाँ है?"),
        ("Мой велосипед стоит в подвале", "Где велосипед?"),
    ],
)
def test_other_languages_are_not_outranked_by_english_priors(real, note, query):
    real.memorize_sync(note, user=ANA)
    assert texts(real.retrieve_sync(query, ANA))[0] == note


@pytest.mark.slow
def test_chinese_is_ranked_far_better_than_by_the_english_embedder(make_service, local_model):
    service, (sample, *_) = make_service(embeddings=local_model), corpora.chats("zh")
    corpora.memorize(service, sample)

    def recall(ranking):
        found = 0
        for question in sample.qa_pairs:
            options = {"item": {"ranking": ranking}, "as_of": sample.asked_at}
            items = service.retrieve_sync(question.question, {"user_id": sample.id}, **options)[
                "items"
            ]
            found += any(item["message_ids"][0] in question.evidence for item in items)
        return found / len(sample.qa_pairs)

    assert recall("relevance") > max(0.7, recall("similarity") + 0.15)


users = count()
WORDS = st.sampled_from(
    ["I", "my", "bees", "goat", "last week", "Oslo", "42", "the", "蜜蜂", "you?"]
)


@pytest.mark.slow
@given(
    st.lists(st.lists(WORDS, min_size=1, max_size=5).map(" ".join), min_size=1, max_size=6),
    st.data(),
)
def test_an_exact_statement_comes_first_and_signals_add_up(service, notes, data):
    user = {"user_id": next(users)}
    roles = [data.draw(st.sampled_from(["user", "assistant"])) for _ in notes]
    service.memorize_sync(list(zip(roles, notes, strict=True)), user=user)
    query = data.draw(st.sampled_from(notes))
    items = service.retrieve_sync(query, user, explain=True)["items"]
    assert "?" in query or items[0]["summary"] == query
    scores = [item["score"] for item in items]
    assert scores == sorted(scores, reverse=True)
    assert 0 < scores[0] <= 1
    assert [sum(item["signals"].values()) for item in items] == pytest.approx(scores, abs=1e-5)


def test_min_score_lets_an_unrelated_query_return_nothing(real):
    context = real.retrieve_sync("How many moons does Neptune have?", ANA, min_score=0.3)
    assert context["items"] == context["categories"] == context["resources"] == []
    assert (
        texts(real.retrieve_sync("Which bread did I love?", ANA, min_score=0.3))[0] == SMALL_TALK[2]
    )


def test_confidence_allows_for_an_embedder_whose_cosines_are_all_high(make_service):
    class Narrow(HashingEmbeddings):
        def embed_query(self, text):
            return [2.0, *super().embed_query(text)]

    service = make_service(embeddings=Narrow())
    service.memorize_sync(SMALL_TALK, user=ANA)
    assert service.retrieve_sync("moons of Neptune", ANA, min_score=0.3)["items"] == []


def test_another_users_memory_does_not_change_a_score(real):
    before = real.retrieve_sync("rye bread", ANA)["items"]
    real.memorize_sync(["rye bread"] * 5, user=BEN)
    assert real.retrieve_sync("rye bread", ANA)["items"] == before


@pytest.mark.slow
def test_saving_by_turn_and_reopening_rank_as_saving_at_once(make_service, tmp_path):
    (sample, *_), whole = corpora.chats("en"), make_service()
    corpora.memorize(whole, sample)
    with make_service(path=tmp_path) as by_turn:
        corpora.memorize(by_turn, sample, by_turn=True)
    reopened = make_service(path=tmp_path)
    for question in sample.qa_pairs[:10]:
        first, second = (
            s.retrieve_sync(question.question, {"user_id": sample.id}) for s in (whole, reopened)
        )
        assert texts(first) == texts(second)
