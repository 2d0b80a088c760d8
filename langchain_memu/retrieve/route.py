"""The first node: is memory needed, and what should be searched for?"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, Field

from langchain_memu.domain.messages import Message
from langchain_memu.domain.requests import RetrieveRequest
from langchain_memu.domain.text import clip, count_tokens
from langchain_memu.graphs import Steps, UsageTracker
from langchain_memu.models.chat import ModelCall
from langchain_memu.ranking.terms import normalise, terms
from langchain_memu.retrieve.state import Outcome, Retrieval
from langchain_memu.runtime import Runtime

_PLEASANTRY = re.compile(
    r"((hi|hello|hey|howdy|good (morning|afternoon|evening|night)|(good)?bye)( there| again)?"
    r"|(ok |okay |great |many )?(thanks|thank you|thx|cheers)( a lot| so much| very much| again)?"
    r"|([你您]好|嗨|哈[喽罗]|(早上|下午|晚上)好|[早晚]安|再见|拜拜)[呀啊]?"
    r"|(好的 ?|非常)?(谢谢|多谢|感谢)[你您啦了]?)( |$)"
)
_POINTS_BACK = re.compile(
    r"\b(he|she|it|they|him|her|them|his|its|their|that|those|then|else|more)\b"
    r"|(?<!is )(?<!are )(?<!was )(?<!were )\bthere\b(?! is| are|'s)"
    r"|^\W*(and|but|(what|how) about)\b|[他她它那呢]|这个|还有"
)
_SELF = re.compile(r"\b(i|my|me|we|our)\b|我")
_BARE_QUESTION = re.compile(
    r"\W*((wh\w+|how)( \w+)?|为什么|什么时候|在?哪[里儿个]?|多[少久大]\w?)\W*"
)
# A request made of these words alone, such as "Fine, what would you suggest?", has no topic.
_VAGUE = frozenset(
    terms(
        """fine ok okay alright right well good great sure yes yeah hmm please thanks suggest
        suggestion recommend recommendation idea advice advise think option alternative instead
        choose pick best better one another anything something go ahead try next give tell u
        好 行 可以 嗯 有 建议 推荐 觉得 意见 主意 办法 选
        别的 其他 怎么办 怎么样 该怎么 啥 咋办 说说"""
    )
)
_FOLLOW_UP_TOKENS = 15
_BORROWED_TOKENS = {"user": 40, "assistant": 20}
_TURN_TOKENS = 300


class Routing(BaseModel):
    """The model's reply."""

    needs_retrieval: bool
    rewritten_query: Annotated[str, Field(max_length=1000)] | None = None
    kind: Annotated[str, Field(max_length=20)] | None = None


def route_intention(runtime: Runtime, run: Retrieval, usage: UsageTracker) -> Steps[Outcome]:
    """Decide whether to search, for which standalone query, and by which method."""
    request, config = run.request, run.config
    needed, query, reasoning = True, request.query, False
    if config.route_intention:
        query = _standalone(request.recent, request.query)
        if runtime.chat and (routing := (yield from _ask_model(runtime, request, usage))):
            needed, reasoning = routing.needs_retrieval, routing.kind == "reasoning"
            query = (routing.rewritten_query or "").strip() or query
        else:
            needed = not _is_pleasantry(request.query)
    if not needed:
        return "no memory needed", replace(run, needs_retrieval=False)
    method = config.method if runtime.chat else "rag"
    if method == "auto":
        method = "llm" if reasoning else "rag"
    return f"retrieve by {method}", replace(run.with_round(runtime, query), method=method)


def _ask_model(
    runtime: Runtime, request: RetrieveRequest, usage: UsageTracker
) -> Steps[Routing | None]:
    earlier = [{"role": t.role, "text": clip(t.text, _TURN_TOKENS)} for t in request.recent]
    data = {"earlier_turns": earlier, "last_turn": clip(request.query, 3 * _TURN_TOKENS)}
    call = ModelCall("route", runtime.prompts.route, data, Routing)
    return (yield from usage.ask(call, "The query was routed by rule."))


def _is_pleasantry(text: str) -> bool:
    words = " ".join(re.findall(r"\w+", normalise(text)))
    at = 0
    while at < len(words) and (found := _PLEASANTRY.match(words, at)):
        at = found.end()
    return 0 < at == len(words)


def _standalone(earlier: Sequence[Message], last: str) -> str:
    """Prefix a follow-up with the turns that it depends on, back to one that stands alone."""
    parts, depends = [last], _is_follow_up(last)
    for turn in reversed(earlier):
        if not depends:
            break
        if turn.role == "user" or len(parts) == 1:
            parts.insert(0, clip(turn.text, _BORROWED_TOKENS[turn.role]))
        depends = turn.role != "user" or _is_follow_up(turn.text)
    return " ".join(parts)


def _is_follow_up(text: str) -> bool:
    if count_tokens(text) > _FOLLOW_UP_TOKENS:
        return False
    plain = normalise(text)
    is_fragment = _BARE_QUESTION.fullmatch(plain) or not (terms(text) or _SELF.search(plain))
    is_fragment = is_fragment or _is_vague(text)
    return bool(is_fragment or _POINTS_BACK.search(plain))


def _is_vague(text: str) -> bool:
    # Chinese terms include pairs that straddle two words, so its single characters decide.
    words = [term for term in terms(text) if term.isascii() or len(term) == 1]
    return bool(words) and _VAGUE.issuperset(words)
