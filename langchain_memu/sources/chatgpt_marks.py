"""Turning the marks in ChatGPT's answers into the words that its app shows for them."""

import json
import re

# A mark is a kind and its arguments, between private-use characters.
_MARK = re.compile("\ue200([^\ue200-\ue202]*)\ue202?([^\ue200\ue201]*)\ue201")
_CITED_SPAN_ENDS = re.compile("[\ue203\ue204\ue206]")
_SOURCE = re.compile(r"【\d+(?::\d+)?†[^【】\n]*】")
_STRING = r'"((?:[^"\\\n]|\\.)*)"'
_ENTITY_NAME = re.compile(rf'\[\s*"\w+",\s*{_STRING}')
# Some exports lose the private-use characters. In code, the same text is an index.
_CODE_OR_BARE_ENTITY = re.compile(
    r"(?s:```.*?```)|`[^`\n]*`|(?m:^(?: {4}|\t)(?!\s*(?:[-*+]|\d+\.) ).*)|"
    rf'(?<![A-Za-z_.])entity\["\w+", ?{_STRING}(?:,[^\[\]\n]*)?\]'
)
_NOT_WORDS = re.compile(r"turn\d+[a-z]+\d+|\s*[{\[]")
_FORMULA = re.compile(rf'"content":\s*{_STRING}')


def without_marks(text: str, *, is_answer: bool) -> str:
    """Drop citations and widgets, and keep the names of entities and links."""
    text = _MARK.sub(_shown, text)
    if not is_answer:
        return text
    text = _CITED_SPAN_ENDS.sub("", _SOURCE.sub("", text))
    return _CODE_OR_BARE_ENTITY.sub(lambda m: m[0] if m[1] is None else _unescaped(m[1]), text)


def _shown(mark: re.Match[str]) -> str:
    kind, arguments = mark.groups()
    if kind.endswith("cite") or kind in ("navlist", "i"):
        return ""
    if named := _ENTITY_NAME.match(arguments) or _FORMULA.search(arguments):
        return _unescaped(named[1])
    return " ".join(one for one in arguments.split("\ue202") if not _NOT_WORDS.match(one))


def _unescaped(text: str) -> str:
    try:
        return str(json.loads(f'"{text}"', strict=False))
    except ValueError:
        return text
