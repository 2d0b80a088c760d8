"""Finding the days that English or Chinese text refers to.

`phrases` finds the wording, `compounds` joins phrases that name one period together, `tense` tells
plans from reports, and `mentions` chooses the days by it.
"""

from langchain_memu.ranking.dates.days import Period, shifted
from langchain_memu.ranking.dates.mentions import Mention, mentions, names_anniversary, periods
from langchain_memu.ranking.dates.tense import Tense, tense_of
from langchain_memu.ranking.dates.wording import date_text

__all__ = [
    "Mention",
    "Period",
    "Tense",
    "date_text",
    "mentions",
    "names_anniversary",
    "periods",
    "shifted",
    "tense_of",
]
