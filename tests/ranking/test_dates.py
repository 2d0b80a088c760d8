from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_memu.ranking.dates import periods

WEDNESDAY = date(2024, 3, 13)


@pytest.mark.parametrize(
    ("phrases", "first", "last"),
    [
        (["in May 2023", "May, 2023", "in May", "last May", "2023-05", "2023年5月", "去年五月"],
         "2023-05-01", "2023-05-31"),
        (["8 May, 2023", "May 8th, 2023", "the 8th of May", "2023-05-08", "2023年5月8日",
          "五月八号"],
         "2023-05-08", "2023-05-08"),
        (["yesterday", "last night", "a day ago", "昨天", "1天前"], "2024-03-12", "2024-03-12"),
        (["the day before yesterday", "前天", "两天前", "on Monday", "这周一"],
         "2024-03-11", "2024-03-11"),
        (["last week", "a week ago", "上周", "上个星期"], "2024-03-04", "2024-03-10"),
        (["a few days ago", "几天前", "大前天"], "2024-03-10", "2024-03-10"),
        (["last weekend", "上周末"], "2024-03-09", "2024-03-10"),
        (["last Friday", "上周五"], "2024-03-08", "2024-03-08"),
        (["last month", "in February", "上个月", "二月份", "一个月前"], "2024-02-01", "2024-02-29"),
        (["three months ago", "last December", "十二月"], "2023-12-01", "2023-12-31"),
        (["last March"], "2023-03-01", "2023-03-31"),
        (["last year", "in 2023", "去年", "二〇二三年"], "2023-01-01", "2023-12-31"),
        (["last summer", "summer of 2023", "去年夏天"], "2023-06-01", "2023-08-31"),
        (["the past two weeks", "the last 14 days", "最近两周"], "2024-02-28", "2024-03-13"),
        (["the last week of August 2023"], "2023-08-01", "2023-08-31"),
        (["next month", "next April", "下个月"], "2024-04-01", "2024-04-30"),
    ],
)  # fmt: skip
def test_dates_are_read_in_english_and_chinese(phrases, first, last):
    expected = [(date.fromisoformat(first), date.fromisoformat(last))]
    assert {p: periods(p, WEDNESDAY) for p in phrases} == dict.fromkeys(phrases, expected)


@pytest.mark.parametrize(
    "text",
    ["May I march on?", "April called", "order 2023", "01/02/2024", "三个月", "每周三", "June 31",
     "我是几月几号去的", "以前天天跑步", "目前年薪多少", "以后天气转凉", "看一下周报",
     "晚上月亮很圆"],
)  # fmt: skip
def test_what_is_not_clearly_a_date_is_not_read(text):
    assert periods(text, WEDNESDAY) == []


PIECES = (
    "last next in of May 31 0 99 2024 week days ago 上 个 月 十 几 年 日 前 周 天 - / ,".split()
)


@given(st.lists(st.sampled_from([*PIECES, " ", " ", " "])).map("".join), st.dates())
def test_any_text_gives_ordered_periods(text, today):
    assert all(first <= last for first, last in periods(text, today))


# Each is said on Wednesday 13 March 2024. A day without a year is in 2024.
SENTENCES = {
    "03-15": [
        "I will go on Friday", "I have a check-up on Friday", "I'm flying on Friday",
        "I've got a check-up on Friday", "I'm getting married on Friday", "It's due by Friday",
        "On Friday, I'll see her", "I'll have it fixed on Friday", "I booked a table for Friday",
        "The meeting was moved to Friday", "We moved it from Monday to Friday", "this Friday",
        "I need to finish it by Friday", "I have a check-up booked on Friday",
        "She told me she starts on Friday", "What do I have on Friday?", "I leave Friday morning",
        "the day after tomorrow", "in two days", "two days from now", "this coming Friday",
        "My flight is on the 15th", "I fly on Friday 15 March", "I fly on Friday the 15th",
        "后天", "後天", "两天后", "我周五要去上海", "我週五有個會", "我订了周五的机票",
        "会议改到周五了", "我买了周五的火车票", "這禮拜五", "我周五就要搬家了",
        "I accepted a job that starts on Friday", "我3月15要去",
    ],
    "03-08": [
        "I went on Friday", "I saw her Friday", "On Friday, I saw her", "I got married on Friday",
        "I've been ill since Friday", "I'm ill since Friday", "What did I have on Friday?",
        "Did Ana start on Friday?", "I think Ana moved on Friday", "Friday last week",
        "last week on Friday", "I had to work on Friday", "I went this Friday",
        "I love the book I bought on Friday", "Can you tell me what happened on Friday?",
        "上週五", "上個禮拜五", "我周五去了上海", "我周五开会了", "我是周五到的", "我周五见过他",
    ],
    "03-11": ["the night before last", "two days before today"],
    "03-20": ["I'll go on Wednesday", "a week from today", "in a week", "我3月20日要体检"],
    "03-21": ["a week from tomorrow"],
    "03-22": ["next Friday", "Friday next week", "I leave a week from Friday", "下週五"],
    "03-27": ["I'm moving in two weeks", "in a fortnight", "兩週後"],
    "04-05": ["the 5th of next month", "下個月5號"],
    "04-14": ["We moved the party from 10 to 14 April"],
    "2023-03-13": ["a year ago today"],
    "03-16 03-17": ["this weekend", "I'm away at the weekend", "這週末"],
    "03-09 03-10": ["I went hiking this weekend", "I rested over the weekend"],
    "03-25 03-31": ["the week after next", "下下周"],
    "03-13 03-27": ["over the next two weeks", "未来两周"],
    "03-14 03-27": ["for two weeks from tomorrow"],
    "03-18 03-22": ["I'm away from next Monday to Friday", "下周一到周五"],
    "04-10 04-14": [
        "I'm away between 10 April and 14 April", "I'm away from 10 to 14 April",
        "I'm away 10–14 April", "I'm away between the 10th and 14th of April", "April 10-14, 2024",
        "I'm away April 10 through April 14", "2024-04-10 to 2024-04-14", "我4月10日到14日要出差",
        "我4月10到14號要出差", "我四月十日至四月十四日要出差", "I'm away between April 10 and 14",
    ],
    "04-10 04-12": ["I booked a hotel from 10 to 12 April"],
    "2020-09-01 2020-09-30": ["I moved in Sept. 2020"],
    "2023-04-10 2023-04-14": ["I was away from 10 to 14 April", "去年4月10日到14日"],
    "12-28 2025-01-03": ["I'll be away 28 December to 3 January", "我12月28日到1月3日要休假"],
    "2023-12-28 01-03": ["I was away 28 December to 3 January", "28 December to 3 January 2024"],
    "2023-03-01 2023-05-31": ["from March to May 2023", "去年3到5月"],
    "2015-01-01 2019-12-31": ["I lived there from 2015 to 2019", "2015-2019", "2015年到2019年"],
    "06-01 06-30": ["I'm here until June", "I graduate in June", "我打算六月搬家"],
    "2023-06-01 2023-06-30": ["I lived there until June", "I have lived here since June"],
    "06-01 08-31": ["this summer", "next summer"],
    "04-01 04-30": ["下個月", "in a month", "一個月後"],
}  # fmt: skip


@pytest.mark.parametrize(("days", "sentences"), SENTENCES.items())
def test_a_date_is_read_as_its_sentence_means_it(days, sentences):
    ends = [date.fromisoformat(day if len(day) > 5 else f"2024-{day}") for day in days.split()]
    expected = [(ends[0], ends[-1])]
    assert {s: found for s in sentences if (found := periods(s, WEDNESDAY)) != expected} == {}


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("I booked a flight yesterday for 20 March", ["2024-03-12", "2024-03-20"]),
        ("I went to Rome in May and on Friday I fly home", ["2023-05-01", "2024-03-15"]),
        ("I went to Rome in May and Paris in June", ["2023-05-01", "2023-06-01"]),
        ("In 2019 I went to Rome in May", ["2019-01-01", "2019-05-01"]),
        ("Lovely today - tomorrow I fly", ["2024-03-13", "2024-03-14"]),
        ("我周一看了医生，周五要复查", ["2024-03-11", "2024-03-15"]),
    ],
)
def test_each_date_follows_its_own_clause(text, days):
    assert [first.isoformat() for first, _ in periods(text, WEDNESDAY)] == days


def test_amounts_habits_and_parts_of_names_are_not_dates():
    texts = [
        "a rent of 2000 euros", "a rent of 2000", "in 2020 words", "in 2000 steps",
        "My rent rose from 1900 to 2000", "It went up by 2000", "It brings in 2000 a month",
        "from $2000", "2000年薪", "2000元", "12000年", "2000年的历史", "todays", "yesterdays news",
        "I read USA Today", 'I love "Yesterday"', "Tomorrowland", "my last nightmare",
        "my last year at school", "the next day", "this may help", "a gift for April",
        "Black Friday", "a Sunday roast", "the 3rd floor", "I finished it in two weeks",
        "on Fridays", "every Friday", "I usually swim on Friday", "每週五", "每个周五", "每年3月",
        "每月5号", "一周三次", "如今天气", "如今年轻人", "春天里百货", "十月怀胎", "五月天",
        "《明天会更好》", "后天的努力", "基本月薪", "5号线", "三天后他走了",
    ]  # fmt: skip
    assert {text: found for text in texts if (found := periods(text, WEDNESDAY))} == {}


SIMPLIFIED = "上 下 这 个 周 礼拜 五 两 几 天 后 前 月 号 3 到 会 过 刚 已经 将 计划 订了 从 每 ，"
TRADITIONAL = "上 下 這 個 週 禮拜 五 兩 幾 天 後 前 月 號 3 到 會 過 剛 已經 將 計劃 訂了 從 每 ，"


@given(st.lists(st.sampled_from(list(zip(SIMPLIFIED.split(), TRADITIONAL.split(), strict=True)))))
def test_both_chinese_scripts_are_read_alike(pairs):
    simplified, traditional = ("".join(pair[side] for pair in pairs) for side in (0, 1))
    assert periods(simplified, WEDNESDAY) == periods(traditional, WEDNESDAY)


WORDS = """I will,I went,I have,from,to,between,and,-,on,in,this,next,last,the 31st,29 February,May
2024,Friday,weekend,tomorrow,a week from,999 years,ago,for,10,next month,winter,下周,31号,到,十月"""


@given(st.lists(st.sampled_from(WORDS.replace("\n", ",").split(","))).map(" ".join), st.dates())
def test_any_mix_of_dates_gives_ordered_periods(text, today):
    assert all(first <= last for first, last in periods(text, today))
