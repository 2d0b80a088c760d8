import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_memu.ranking.terms import terms


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("I bought_bees", "buying"),
        ("Café", "CAFE"),
        ("我用iPhone拍照", "iphone"),
        ("ฉันเลี้ยงแมวสองตัว", "แมว"),
        ("मेरी किताब।", "किताब"),
        ("كَتَبَ", "كتب"),
    ],
)
def test_a_word_is_found_however_it_is_written(text, query):
    assert set() < set(terms(query)) <= set(terms(text))


def test_indic_words_keep_their_vowels():
    assert not set(terms("किताब")) & set(terms("कुतुब"))


@given(st.text(string.printable))
def test_a_foreign_letter_does_not_change_the_other_terms(text):
    assert terms(f"{text} 猫") == [*terms(text), "猫"]
