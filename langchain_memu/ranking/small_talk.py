"""Recognising messages that tell nothing, such as "ok thanks", by closed lists of words.

One unknown word is enough to make a message count, since taking it for small talk would lose it.
"""

import re

from langchain_memu.ranking.terms import normalise, plain_words

_PLEASANTRY = (
    r"(hi|hello|hey|howdy|good (morning|afternoon|evening|night)|(good)?bye)( there| again)?"
    r"|(ok |okay |great |many )?(thanks|thank you|thx|cheers)( a lot| so much| very much| again)?"
    r"|([你您]好|嗨|哈[喽罗]|(早上|下午|晚上)好|[早晚]安|再见|拜拜)[呀啊]?"
    r"|(好的 ?|非常)?(谢谢|多谢|感谢)[你您啦了]?"
)
_ACKNOWLEDGEMENT = (
    r"o?k{1,3}|okay|alright|all right|right|sure|fine|yes|yeah|yep|yup|please|got it|i see|noted"
    r"|understood|will do|makes sense|fair enough|of course|no (worries|problem)|never ?mind|done"
    r"|(very |so |thats |that s |sounds |looks )?(good|great|nice|cool|perfect|lovely|awesome"
    r"|brilliant|excellent|helpful)( idea| call| point)?|go on|continue|next|enough|ty|tysm|nite"
    r"|see (you|ya)( later| soon)?|later|a?(ha){1,5}h?|(he){2,5}|lol|lmao|wow|oh|ah|hm{1,5}|ugh"
    r"|(好[的吧啊呀嘞滴]?|行[吧啊]?|可以?|嗯|哦|噢|喔|[对對]的?|是的|妥|收到|明白了?|知道了|懂了?"
    r"|了解|有道理|不[错錯]|太好了|[没沒][问問][题題]|哈|呵|嘿|唉|[继繼][续續]|辛苦了|再見|[讚赞]"
    r"|[谢謝]{1,2}[你您啦了]?|感[謝恩]|多謝){1,8}"
)
_PLEASANTRIES = re.compile(f"({_PLEASANTRY})( |$)")
_SMALL_TALK = re.compile(f"({_PLEASANTRY}|{_ACKNOWLEDGEMENT})( |$)")
_AGREES = re.compile(r"\b(?:yes|yeah|yep|yup|sure|right|please|of course)\b|[对對是]|可以")
_ASKS = re.compile(r"[?？吗嗎呢]|\b[Ll]et me know (?:if|whether) I\b|是否|要不要")
_LONGEST_CHARS = 200


def is_pleasantry(text: str) -> bool:
    """Tell whether a message is only greetings and thanks."""
    words = _words(text)
    return bool(words) and _is_made_of(_PLEASANTRIES, words)


def is_small_talk(text: str, *, after: str = "") -> bool:
    """Tell whether a message is only pleasantries, acknowledgements or emoji.

    `after` is what it replies to. Then "yes" is an answer, and after a question so is "fine".
    """
    if len(text) > _LONGEST_CHARS or not _is_made_of(_SMALL_TALK, _words(text)):
        return False
    is_answer = after and (_AGREES.search(normalise(text)) or _ASKS.search(after))
    return is_pleasantry(text) or not is_answer


def _words(text: str) -> str:
    return " ".join(plain_words(text))


def _is_made_of(phrases: re.Pattern[str], words: str) -> bool:
    at = 0
    while at < len(words) and (found := phrases.match(words, at)):
        at = found.end()
    return at == len(words)
