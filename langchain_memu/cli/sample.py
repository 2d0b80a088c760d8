"""The demo's data. A scripted model gives its facts, so that no key is needed."""

from datetime import UTC, datetime, timedelta
from io import StringIO
from typing import Any

from langchain_memu.domain.scope import ALL_SCOPES
from langchain_memu.service import MemoryService
from langchain_memu.smart_filter.manager import SmartMemoryManager
from langchain_memu.testing import ScriptedChatModel

USER = {"user_id": "demo"}
CONVERSATIONS = {
    "2025-03-02T09:00": [
        ("user", "Morning! I just moved to Lisbon for a job as a bridge engineer."),
        ("assistant", "Congratulations! How are you settling in?"),
        ("user", "Slowly. Eating out is tricky because I'm allergic to shellfish."),
        ("assistant", "That is hard in a seafood city. What do you like to cook at home?"),
        ("user", "Mushroom risotto, mostly. It is my favourite dish."),
        ("user", "From now on, always answer in metric units."),
    ],
    "2025-04-19T18:30": [
        ("user", "We adopted a greyhound from the shelter yesterday!"),
        ("assistant", "Lovely news. What is the dog's name?"),
        ("user", "Biscuit. She sleeps eighteen hours a day."),
        ("assistant", "A true greyhound. Will she come on your runs?"),
        ("user", "Only the short ones. I'm training for the Porto marathon in November."),
        ("user", "对了，我妹妹在成都开了一家书店。"),
    ],
}
_LATER_CONVERSATIONS = {
    "2025-09-08T12:15": [
        ("user", "Big news: we left Lisbon and now live in Porto."),
        ("assistant", "Closer to the marathon, then. How does Biscuit like it?"),
        ("user", "She loves the beach. I have gone vegetarian too."),
    ],
}
_CHINESE_USER = {"user_id": "小雨"}
_CHINESE_CONVERSATIONS = {
    "2025-05-11T10:00": [
        ("user", "我住在杭州，是一名小学老师。"),
        ("assistant", "很高兴认识你！平时有什么爱好？"),
        ("user", "周末喜欢爬山。对了，我对花生过敏。"),
        ("user", "以后请用简短的中文回答我。"),
    ],
    "2025-08-24T20:00": [
        ("user", "我上周搬到苏州了。"),
        ("assistant", "恭喜乔迁！新学校怎么样？"),
        ("user", "挺好的，骑车十分钟就到。"),
    ],
}
# Words of a message, and the text, type and category of the fact that it gives.
_FACTS = [
    ("moved to Lisbon", "Lives in Lisbon.", "profile", "personal_info"),
    ("bridge engineer", "Works as a bridge engineer.", "profile", "work_life"),
    ("shellfish", "Is allergic to shellfish.", "profile", "personal_info"),
    ("risotto", "Their favourite dish is mushroom risotto.", "profile", "preferences"),
    ("metric units", "Always answer in metric units.", "instruction", "preferences"),
    ("Biscuit. She", "Has a greyhound called Biscuit.", "profile", "relationships"),
    ("training for", "Is training for the Porto marathon.", "event", "goals"),
    ("书店", "Their sister runs a bookshop in Chengdu.", "knowledge", "relationships"),
    ("live in Porto", "Lives in Porto.", "profile", "personal_info"),
    ("vegetarian", "Is vegetarian.", "profile", "preferences"),
    ("住在杭州", "住在杭州。", "profile", "personal_info"),
    ("小学老师", "是一名小学老师。", "profile", "work_life"),
    ("爬山", "周末喜欢爬山。", "behavior", "activities"),
    ("花生", "对花生过敏。", "profile", "personal_info"),
    ("简短", "请用简短的中文回答。", "instruction", "preferences"),
    ("搬到苏州", "住在苏州。", "profile", "personal_info"),
]
_REPLACES = {"Lives in Porto.": "Lives in Lisbon.", "住在苏州。": "住在杭州。"}
# Who asked, how many days ago, the question, the answer, and its score if it was reviewed.
_PAIRS = [
    (USER, 80, "How do I get a refund?", "Open Orders, pick the order and choose Refund.", 0.95),
    (USER, 4, "Can I return a sale item?", "Yes, within 14 days, for store credit.", 0.75),
    (USER, 2, "How long does a refund take?", "Refunds are instant.", None),
    (USER, 1, "Do you deliver to the Azores?", "Yes, in five to eight working days.", None),
    (_CHINESE_USER, 1, "怎么修改收货地址？", "发货前可以在订单详情页修改。", None),
]


def add_all(service: MemoryService) -> None:
    """Add two users, with conversations, facts that have changed, and answers to review."""
    model = ScriptedChatModel({"extract": _extract, "reconcile": _reconcile, "summarize": {}})
    # A service of its own writes them, so that the scripted model answers no later request.
    with MemoryService(llm=model) as writer:
        for at, messages in (CONVERSATIONS | _LATER_CONVERSATIONS).items():
            writer.memorize_sync(messages, user=USER, at=at)
        for at, messages in _CHINESE_CONVERSATIONS.items():
            writer.memorize_sync(messages, user=_CHINESE_USER, at=at)
        _add_pairs(SmartMemoryManager(writer))
        writer.export(exported := StringIO(), ALL_SCOPES)
    service.restore(StringIO(exported.getvalue()))


def _add_pairs(manager: SmartMemoryManager) -> None:
    for user, days, question, answer, score in _PAIRS:
        asker, asked_at = user["user_id"], datetime.now(UTC) - timedelta(days)
        memory_id = manager.add_conversation_sync(question, answer, asker, "support", asked_at)
        if memory_id and score:
            manager.review_sync(memory_id, asker, score)


def _extract(call: Any) -> dict[str, Any]:
    facts = [
        {"text": text, "type": kind, "sources": [message["id"]], "categories": [category]}
        for message in call.data["messages"]
        for words, text, kind, category in _FACTS
        if "id" in message and words in message["text"]
    ]
    return {"facts": facts}


def _reconcile(call: Any) -> dict[str, Any]:
    known = {fact["text"]: fact["id"] for fact in call.data["known"]}

    def replaced(fact: dict[str, str]) -> list[str]:
        return [known[_REPLACES[fact["text"]]]] if fact["text"] in _REPLACES else []

    return {"decisions": [{"id": f["id"], "conflicts_with": replaced(f)} for f in call.data["new"]]}
