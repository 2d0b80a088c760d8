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
