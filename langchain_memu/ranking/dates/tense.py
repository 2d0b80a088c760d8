"""Whether the clause around a date reports something or plans it."""

import re
from enum import Enum, auto

from langchain_memu.ranking.dates.wording import date_text


class Tense(Enum):
    """What a clause's verbs say of where its date lies."""

    PAST = auto()
    FUTURE = auto()
    SCHEDULED = auto()
    """A present tense that people use for plans: "I start", "I have", "I'm flying"."""
    PRESENT = auto()
    """Any other present tense, or Chinese with no marker: a plan or a habit."""
    UNCLEAR = auto()
    """The verb is not what the date belongs to: "I decided to move in June"."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SUBJECTS = _words("i we you he she they who what")
_BEFORE_NO_VERB = _words("a an the my our your his their its some of with in on at for to from by")
_ADVERBS = _words("just also already still not never really finally actually only both all first")
_PAST_AUXILIARIES = _words("was were did had wasn't weren't didn't hadn't")
_FUTURE_AUXILIARIES = _words("will won't shall gonna must should let's 'll wanna gotta")
_BE = _words("am is are 'm 're 's isn't aren't im")
_HAVE = _words("have has 've haven't hasn't ive")
_BEFORE_PARTICIPLE = _BE | _words("be being get gets getting")
_INTENDS = re.compile("(?:go|plan|hop|want|intend|aim|expect|need|ha[sv]|like|love|about|due)\\w*")
_INTENDED = _words("going supposed meant decided agreed promised planned planning hoped wanted")
_INTENDED |= _words("offered asked invited chose due hoping")
_SCHEDULES = _words(
    """start begin leave arrive fly move end open close finish expire land depart return come join
    graduate retire turn meet"""
)
_ARRANGED = _words("booked scheduled reserved arranged planned")
_IRREGULAR_PAST = _words(
    """ate became been began bit blew bought broke brought built came caught chose cut did done
    drank drew drove dug fed fell felt flew forgot fought found froze gave gone got grew heard held
    hid hit hung hurt kept knew led left lent lost made met paid put quit ran rang read rode rose
    said sang sank sat saw seen sent set shook shot slept sold spent spoke stole stood swam taken
    taught thought threw told took tore went woke won wore wrote born"""
)
_REGULAR_PAST = re.compile(r"(?!(?:hundred|naked|sacred|fred|ahmed|jared)$)\w+[^e]ed|agreed|freed")
_TOKEN = re.compile(
    r"let's|(?<=\w)'(?:ll|m|re|ve)\b|(?:(?<=he)|(?<=\bit)|(?<=hat)|(?<=ere))'s\b|\w+(?:'t)?"
)

_SENTENCE_BREAK = re.compile(r"[.!?;](?!\w)|[。!?;\n]")
_CLAUSE_BREAK = re.compile(
    r"[,:(]| [-–—] |\b(?:and|but|so|then|because|when|while|which|though|although|if)\b"
    r"|但是?|不过|然后|所以|因为"
)
_NEARBY_CHARS = 200

RESCHEDULES = (
    r"\b(?:(?:re)?scheduled?|postponed?|moved?|pushed|changed?|delayed|extended|shifted|switched"
    r"|put off|brought forward)\b"
)
_SINCE = re.compile(r"(?:\bsince (?:\w+ ){0,3}|\bback in |自从|自(?![己驾]))$")
_SET_FOR = re.compile(
    rf"{RESCHEDULES}.*\b(?:to|until|till|for) $"
    r"|(?<!was )(?<!were )(?<!had )\b(?:booked|reserved|arranged|planned|set|signed up|registered"
    r"|ordered|tickets?|appointment|reservation|booking)\b.*\b(?:for|from|between) $"
    r"|(?:[订约定]|预[订约]|安排|报名?)[好]?[了在]$|(?:改|推迟?|延期?|提前|挪|调)[到至成在]了?$"
)
_WAS_SET = re.compile(
    r"\b(?:was|were|had|had been) (?:originally )?(?:sch|book|plan|set)|原[定本来]"
)
# In "I'm sore from the race on Sunday" and "I want the photos from May", the date is a noun's.
_OF_A_NOUN = re.compile(
    r"\b(?:(?:am|is|are|m|re) (?:\w+ )?\w+(?<!ing) (?:from|after|about) (?:the|my|our|that) .*"
    r"|(?:the|my|our|these|those) \w+ from )$"
)
# In "I paid the rent for April" and "I got a job starting 5 May", the date is not the verb's.
_AFTER_THE_DEED = re.compile(
    r"\b(?:for|due|effective|starting|beginning|(?:signed|accepted|agreed|offered)\b.* from)"
    r"(?: on| in| from)? $"
    r"|\b(?:signed up|registered|enrolled|tickets?|seats?) (?:for|to) .* (?:on|in) $"
    r"|\b(?:said|told|heard)\b.*\b(?:to come|to return|comes?|arrives?|starts?|opens?|ends?)\b.* $"
    r"|^\W*got (?:an?|my|the) .* $"
)
_ZH_FUTURE = re.compile(
    "将|(?<![主重只不])要|(?<![开聚约机社晚年宴体学误展唱动乐布个的了次场周例班])会(?![议员计见])"
    "|打算|计划|准备(?!了)|预计|想(?![起到了])|得去|记得(?!我)|提醒|别忘|截止|到期"
)
_ZH_PAST = re.compile(
    "(?<![为除])了(?!解)|(?<![不难通超经错])过(?![年节来去期生敏夜完])|已经|曾|刚|那天|当时|来着|的$"
    "|[吃做说买聊看去]的(?:什么|啥|哪)"
)
_ZH_SCHEDULED = re.compile("[有是去来飞回]|开始|出发|入职|生日")
_HAN = re.compile("[\u4e00-\u9fff]")


def tense_of(text: str) -> Tense | None:
    """Return the tense of a short sentence's main clause, or `None` if it shows no verb."""
    plain = date_text(text)
    return _chinese(plain) if _HAN.search(plain) else _english(plain, main_verb=True)


def sentence_around(text: str, start: int, end: int) -> tuple[list[str], list[str]]:
    """Return a sentence's clauses before and after a place. Its own clause is in both."""
    before = _SENTENCE_BREAK.split(text[max(start - _NEARBY_CHARS, 0) : start])[-1]
    after = _SENTENCE_BREAK.split(text[end : end + _NEARBY_CHARS])[0]
    return _CLAUSE_BREAK.split(before), _CLAUSE_BREAK.split(after)


def tense_at(before: list[str], after: list[str]) -> Tense | None:
    """Return the tense that governs a date, given `sentence_around` it."""
    left, right = before[-1], after[0]
    if _SINCE.search(left) or right.startswith(("以来", "至今")):
        return Tense.PAST
    if _WAS_SET.search(left):
        return Tense.UNCLEAR
    if _SET_FOR.search(left) or (left.endswith("买了") and re.match("的.{0,4}票", right)):
        return Tense.FUTURE
    if _HAN.search(left + right):
        return _chinese(f"{left}#{right}")
    if tense := _english(left):
        unclear = _AFTER_THE_DEED if tense is Tense.PAST else _OF_A_NOUN
        return Tense.UNCLEAR if unclear.search(left) else tense
    # A date that opens a clause belongs to the next verb. Otherwise the verb was left out.
    opens = len(left.split()) <= 1 and not right.strip()
    others = [*after[1:], *before[-2::-1]] if opens else [*before[-2::-1], *after[1:]]
    return next(filter(None, map(tense_of, [right, *others])), None)


def _chinese(clause: str) -> Tense:
    future, past = _ZH_FUTURE.search(clause), _ZH_PAST.search(clause.strip())
    if future and past:
        # In 要搬家了 the particle announces a change. In 参加了将棋赛 it ends the verb.
        return Tense.FUTURE if future.start() < past.start() or past[0] == "已经" else Tense.UNCLEAR
    if future or past:
        return Tense.FUTURE if future else Tense.PAST
    return Tense.SCHEDULED if _ZH_SCHEDULED.search(clause) else Tense.PRESENT


def _english(clause: str, *, main_verb: bool = False) -> Tense | None:
    """Return the tense of the last verb that has one of its own, or else of the main verb."""
    words = ["", "", *(word for word in _TOKEN.findall(clause) if word not in _ADVERBS), ""]
    tense = None
    for at in range(2, len(words) - 1):
        if main_verb and tense and words[at] in _SUBJECTS:
            break
        tense = _after_word(tense, *words[at - 2 : at + 2])
    return tense


def _after_word(
    tense: Tense | None, earlier: str, previous: str, word: str, following: str
) -> Tense | None:
    """Return the tense of a clause once one more word is read."""
    is_inverted = earlier in _PAST_AUXILIARIES | _FUTURE_AUXILIARIES | _BE
    has_subject = previous in _SUBJECTS and not is_inverted
    is_finite = has_subject or tense in (None, Tense.PRESENT)
    if previous in _BEFORE_NO_VERB:
        return tense
    if following == "to" and word in _INTENDED and tense in (None, Tense.PAST):
        # "I was going to Rome" is taken for an intention too.
        return Tense.UNCLEAR
    if following == "to" and _INTENDS.fullmatch(word) and not word.endswith("ed") and word != "got":
        is_plan = is_finite or tense is Tense.SCHEDULED
        return Tense.FUTURE if is_plan and word not in ("go", "goes", "gone") else tense
    if word in _PAST_AUXILIARIES:
        return Tense.PAST
    if word in _FUTURE_AUXILIARIES:
        return Tense.FUTURE
    if word in _BE:
        return Tense.SCHEDULED
    if word in _IRREGULAR_PAST or _REGULAR_PAST.fullmatch(word):
        return _after_past_form(tense, previous, word, is_finite=is_finite)
    is_schedule = word in _HAVE or not _SCHEDULES.isdisjoint((word, word[:-1], word[:-2]))
    if is_schedule and (is_finite or (previous == "that" and word.endswith("s"))):
        return Tense.SCHEDULED
    if has_subject and previous not in ("you", "who", "what"):
        return Tense.PRESENT
    return tense


def _after_past_form(
    tense: Tense | None, previous: str, word: str, *, is_finite: bool
) -> Tense | None:
    """A past form may be a participle ("I'm getting married"), or the arranging of a plan."""
    if previous in _BEFORE_PARTICIPLE and word != "been":
        return tense
    if previous in _HAVE and tense is Tense.SCHEDULED:
        is_finite = word != "got"
    if word in _ARRANGED or (word == "got" and previous in _HAVE):
        return Tense.UNCLEAR if is_finite and word != "planned" else tense
    if is_finite or word == "been":
        return Tense.PAST
    return Tense.UNCLEAR if tense is Tense.SCHEDULED else tense
