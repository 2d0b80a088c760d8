import warnings

import pytest

from langchain_memu import SmartMemoryManager
from tests.smart_filter.support import ask, reviewed
from tests.support import ANA

ADVICE = "langchain-memu reembed --embeddings multilingual"
PARAPHRASES = {
    "如何申请退款？": "买的东西不想要了，钱能退回来吗",
    "忘记密码怎么办？": "登录口令想不起来了",
    "快递多久能送到？": "我的包裹什么时候到",
    "可以开发票吗？": "能给我开张发票吗",
    "怎么修改收货地址？": "我搬家了，想换个配送地点",
    "客服的工作时间是几点到几点？": "What are your customer service hours?",
}


def test_chinese_questions_rank_by_meaning_with_a_multilingual_model(
    make_service, multilingual, recwarn
):
    manager = SmartMemoryManager(make_service(embeddings=multilingual))
    for question in PARAPHRASES:
        reviewed(manager, question)

    assert [ask(manager, query)[0]["query"] for query in PARAPHRASES.values()] == list(PARAPHRASES)
    # Across languages the model is weaker: it puts this one third.
    assert "可以开发票吗？" in [r["query"] for r in ask(manager, "Can I get an invoice?", limit=3)]
    assert ask(manager, "火星上有水吗", min_similarity=0.4) == []
    assert not [warning for warning in recwarn if "English" in str(warning.message)]


@pytest.mark.parametrize(
    "text",
    [
        "如何申请退款？",
        "iPhone 怎么恢复出厂设置",
        "Как вернуть деньги?",
        "Wie ändere ich mein Passwort?",
    ],
)
def test_other_languages_on_the_default_model_warn_once(make_service, local_model, text):
    service = make_service(embeddings=local_model)
    manager = SmartMemoryManager(service)
    with pytest.warns(UserWarning, match=ADVICE) as caught:
        reviewed(manager, text)
        ask(manager, text)
        service.memorize_sync(text, user=ANA)
    assert len([warning for warning in caught if "English" in str(warning.message)]) == 1


def test_english_on_the_default_model_does_not_warn(make_service, local_model, recwarn):
    service = make_service(embeddings=local_model)
    for text in ["My friend 王伟 lives in Los Angeles.", "Café near Las Vegas", "42 😀"]:
        service.memorize_sync(text, user=ANA)
        service.retrieve_sync(text, ANA)
    assert not [warning for warning in recwarn if "English" in str(warning.message)]


def test_the_warning_is_logged_where_warnings_are_errors(make_service, local_model, caplog):
    service = make_service(embeddings=local_model)
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert len(service.memorize_sync("我对花生过敏。", user=ANA)["items"]) == 1
    assert caplog.text.count(ADVICE) == 1
