"""The first stage: is memory needed, and what should be searched for?"""

import re
from typing import Annotated

from pydantic import BaseModel, Field

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError
from langchain_memu.domain.messages import Message, parse_messages
from langchain_memu.domain.text import clip, count_tokens
from langchain_memu.models.chat import ModelCall
from langchain_memu.ranking.terms import normalise, terms
from langchain_memu.retrieve.stage import Outcome, Run
from langchain_memu.runtime import Steps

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
_FOLLOW_UP_TOKENS = 15
_BORROWED_TOKENS = {"user": 40, "assistant": 20}
_TURNS_SHOWN = 8
_TURN_TOKENS = 300


class Routing(BaseModel):
    """The model's reply."""

    needs_retrieval: bool
    rewritten_query: Annotated[str, Field(max_length=1000)] | None = None
    kind: Annotated[str, Field(max_length=20)] | None = None


def route_intention(run: Run) -> Steps[Outcome]:
    """Decide whether to search, make the query standalone, and settle the method."""
    config = run.request.config
    *earlier, last = _turns(run)
    needed, query, reasoning = True, last.text, False
    if config.route_intention:
        if routing := (yield from _ask_model(run, earlier, last)):
            needed, reasoning = routing.needs_retrieval, routing.kind == "reasoning"
            query = (routing.rewritten_query or "").strip() or _standalone(earlier, last)
        else:
            needed, query = not _is_pleasantry(last.text), _standalone(earlier, last)
    method = config.method if run.runtime.chat else "rag"
    if method == "auto":
        method = "llm" if reasoning else "rag"
    return f"retrieve by {method}" if needed else "no memory needed", {
        "needs_retrieval": needed,
        "original_query": last.text,
        "rewritten_query": query if needed else last.text,
        "next_step_query": None,
        "categories": [],
        "items": [],
        "resources": [],
        "method": method,
        "round": 1,
        "searched": [query],
        "found": None,
        "found_new": False,
    }


def _turns(run: Run) -> list[Message]:
    """Return the conversation up to its last user turn."""
    turns = parse_messages(run.state.get("queries"), run.runtime.zone)
    while turns and turns[-1].role != "user":
        turns.pop()
    if not turns:
        raise InputError("There is nothing to search for. Pass text, or a user message with text.")
    limits.enforce(
        "characters in the query", len(turns[-1].text), limits.QUERY_CHARS, "Shorten it."
    )
    return turns[-_TURNS_SHOWN:]


def _ask_model(run: Run, earlier: list[Message], last: Message) -> Steps[Routing | None]:
    if run.runtime.chat is None:
        return None
    data = {
        "earlier_turns": [{"role": t.role, "text": clip(t.text, _TURN_TOKENS)} for t in earlier],
        "last_turn": clip(last.text, 3 * _TURN_TOKENS),
    }
    ask = ModelCall("route", run.runtime.prompts.route, data, Routing)
    return (yield from run.usage.ask(ask, "The query was routed by rule."))


def _is_pleasantry(text: str) -> bool:
    words = " ".join(re.findall(r"\w+", normalise(text)))
    at = 0
    while at < len(words) and (found := _PLEASANTRY.match(words, at)):
        at = found.end()
    return 0 < at == len(words)


def _standalone(earlier: list[Message], last: Message) -> str:
    """Put before a follow-up the turns that it leans on, back to one that stands alone."""
    parts, leaning = [last.text], _is_follow_up(last.text)
    for turn in reversed(earlier):
        if not leaning:
            break
        if turn.role == "user" or len(parts) == 1:
            parts.insert(0, clip(turn.text, _BORROWED_TOKENS[turn.role]))
        leaning = turn.role != "user" or _is_follow_up(turn.text)
    return " ".join(parts)


def _is_follow_up(text: str) -> bool:
    if count_tokens(text) > _FOLLOW_UP_TOKENS:
        return False
    plain = normalise(text)
    is_fragment = _BARE_QUESTION.fullmatch(plain) or not (terms(text) or _SELF.search(plain))
    return bool(is_fragment or _POINTS_BACK.search(plain))
