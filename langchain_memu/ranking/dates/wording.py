"""The words that dates are made of, as tables and as parts of patterns."""

import re

from langchain_memu.ranking.terms import STOP_WORDS, normalise

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
SEASONS |= {"春": 3, "夏": 6, "秋": 9, "冬": 12}
STEPS = {"last": -1, "previous": -1, "past": -1, "this": 0, "next": 1}
STEPS |= {"before last": -2, "after next": 2, "上上": -2, "上": -1, "这": 0, "本": 0, "下": 1}
STEPS |= {"下下": 2, "大前": -3, "前": -2, "去": -1, "今": 0, "明": 1, "后": 2}
DAYS = {"yesterday": -1, "last night": -1, "night before last": -2, "today": 0, "tonight": 0}
DAYS |= {"this morning": 0, "this afternoon": 0, "this evening": 0, "tomorrow": 1}
ZH_DAYS = {"大前天": -3, "前天": -2, "昨天": -1, "昨晚": -1, "昨日": -1, "今天": 0, "今晚": 0}
ZH_DAYS |= {"今早": 0, "明天": 1, "明晚": 1, "明早": 1, "后天": 2, "大后天": 3}
ZH_UNITS = {"天": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year"}
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()
_COUNTS = {word: count for count, word in enumerate(_NUMBERS, 1)}
_COUNTS |= {"a couple of": 2, "a couple": 2, "couple of": 2, "a few": 3, "few": 3, "a": 1, "an": 1}
_DIGITS = dict(zip("零一二三四五六七八九", range(10), strict=True)) | {"〇": 0, "两": 2, "几": 3}

# A number is an amount if a unit follows it, and a name goes on if a noun follows it.
NO_UNIT = (
    r"(?![.,:]\d| ?[%$€£¥+元块个字人]|[ -]?(?:k|[ap]\.?m|o'clock|percent|per|each|people|km|kg|m|g"
    r"|ml|rmb|yuan|yen|usd|eur|gbp|chf|quid|feet|sq|square|an? (?:day|week|month|year)|(?:euro"
    r"|dollar|pound|buck|franc|word|page|step|mile|(?:kilo)?met(?:er|re)|calorie|point|hour|minute"
    r"|day|week|month|year|time)s?)\b)"
)
NO_PLURAL = r"(?! (?!(?:was|has|as|is|his|its|this|plus)\b)[a-z]+s\b)"
_TIMES_OF_DAY = {"morning", "afternoon", "evening", "night", "next", "last", "till", "around"}
NO_NOUN = rf"(?! (?!(?:{'|'.join(sorted(STOP_WORDS | _TIMES_OF_DAY))})\b)[a-z])"

MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may(?! (?:be|have|not)\b)|june?"
    r"|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b(?!'s)"
    r"(?:(?:(?<=\b[a-z]{3})|(?<=sept))\.(?=,? \d))?"
)
DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
LAST_DAY = DAY.replace("day", "last_day")
YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
OF_YEAR = rf"(?:,? ?(?:of )?(?:{YEAR}{NO_UNIT}|(?P<step>last|this|next) year\b))"
COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
SEASON = "(?P<season>spring|summer|autumn|fall|winter)"
WEEKDAY = f"(?P<name>weekend|{'|'.join(WEEKDAYS)})"
UNIT = r"(?P<unit>day|week|fortnight|month|year)s?"
LINK = r"(?: ?[-–—~] ?| (?:to|until|till|through|thru) )"

ZH_NUMBER = "[0-9一二两三四五六七八九十几]{1,3}"
# Unlike a count, a date cannot be "a few": 几月几号 asks which day.
ZH_ORDINAL = ZH_NUMBER.replace("几", "").replace("两", "")
ZH_NO_DIGIT = "(?<![0-9一二两三四五六七八九十百千万第])"
# Chinese has no spaces, so 以前天天 (formerly, every day) holds 前天 and 晚上月亮 holds 上月.
ZH_START = (
    "(?!(?<=[以之目提从面眼当空])前|(?<=[以之然最今此随往落背午饭])后|(?<=[晚早马网路加线以身])上"
    "|(?<=[一剩以线私楼])下|(?<=[^比例假]如)今|(?<=^如)今|(?<=[至当现])今|(?<=[过失])去"
    "|(?<=[聪证发文透表声光])明|(?<=[基成根日资版])本)"
)
# For the same reason a bare month or season counts only before a verb, a pronoun or a particle:
# 十月怀胎 is an idiom, and 五月天 a band.
ZH_NO_NOUN = (
    "(?![^\\W\\d份初底末中上下的之以前后起时到至和与我你他她咱就才再还也都又刚已曾将要会想打准计有"
    "没不是在去来回从跟开结搬毕入离辞退出买卖做看参考报办换生过吃学住交签了吗呢吧啊])"
)
ZH_YEAR = (
    rf"(?:{ZH_NO_DIGIT}(?P<year>(?:19|20)\d\d|[一二][九零〇][零〇一二三四五六七八九]{{2}})"
    rf"(?! ?年(?:薪(?![水资])|[费租金代]|收入|终奖|历史|的历史|多))"
    rf"|{ZH_START}(?P<step>大前|[前去今明后]))"
    " ?年的? ?"
)
ZH_STEP = f"{ZH_START}(?P<step>上上|下下|[上这本下])个?"
ZH_UNIT = "个?(?P<unit>天|周|星期|礼拜|月|年)"
ZH_LINK = " ?(?:[-–—~]|一?直?到|至) ?"

# Only the characters that the patterns for dates and tenses use.
_SIMPLIFIED = str.maketrans(
    "週禮後個這兩幾號過來從當現隨飯馬網線樓聰證發聲資時與還剛經將會準計劃畫沒開結畢離辭買賣參"
    "報辦換學簽嗎費終獎歷曆塊萬預訂約遲調著總間紀於麼動議機場見節養飛記說樂體誤難錯員別駕",
    "周礼后个这两几号过来从当现随饭马网线楼聪证发声资时与还刚经将会准计划划没开结毕离辞买卖参"
    "报办换学签吗费终奖历历块万预订约迟调着总间纪于么动议机场见节养飞记说乐体误难错员别驾",
)
_DAY_WORD = "(?:Today|Tonight|Tomorrow|Yesterday)"
# Within a sentence these words take a capital only in a name, such as USA Today.
_TITLES = re.compile(
    rf"(?<=[A-Za-z] ){_DAY_WORD}\b|(?<=[\"“]){_DAY_WORD}(?: \w+){{0,3}}(?=[\"”])"
    "|《[^《》]{1,40}》"
)


def date_text(text: str) -> str:
    """Return `text` as the patterns expect it: normalised, in Simplified script, without titles."""
    plain = normalise(_TITLES.sub("_", text))
    return plain if plain.isascii() else plain.translate(_SIMPLIFIED)


def number(word: str) -> int:
    """Read digits, a count in words, a Chinese numeral or a month's name."""
    if word.isdigit():
        return int(word)
    if word in _COUNTS:
        return _COUNTS[word]
    if word[:3] in MONTHS:
        return MONTHS.index(word[:3]) + 1
    tens, ten, ones = word.partition("十")
    if ten:
        return 10 * number(tens or "1") + number(ones or "0")
    return int("".join(str(_DIGITS.get(digit, digit)) for digit in word))
