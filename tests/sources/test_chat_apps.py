"""WhatsApp, Zoom, WeChat and subtitles, and what the readers say when they are not sure."""

import random
import re
from datetime import UTC

import pytest

from langchain_memu import InputError
from langchain_memu.sources.transcripts import read_transcript
from tests.support import ANA, texts

TURNS = [("Mira", "Shall we cook?"), ("Lena", "I am allergic to onions."), ("Mira", "Noted")]


def chat(line, turns=TURNS):
    return "".join(line.format(*turn, n=n) + "\n" for n, turn in enumerate(turns, 1))


ANDROID = "2024/05/20, 11:00 - {}: {}"
IOS = "[3/24/24, 9:30:00 AM] {}: {}"
CUE = "{n}\n00:00:01.000 --> 00:00:02.000\n"
QQ_HEADER = (
    "消息记录（此消息记录为文本格式，不支持重新导入）\n\n"
    "{0}\n消息分组:我的好友\n{0}\n消息对象:Lena\n{0}\n\n"
).format("=" * 64)
SHAPES = {
    "plain": ("", "{}: {}"),
    "stamped": ("", "[2024-03-01 09:30] {}: {}"),
    "stamp after": ("", "{} (2024-03-01 09:30): {}"),
    "android": ("", ANDROID),
    "ios": ("", IOS),
    "whatsapp web": ("", "[9:30 PM, 3/24/2024] {}: {}"),
    "old zoom": ("", "09:30:05\t From {} : {}"),
    "old zoom, direct": ("", "09:30:05 From  {}  To  Bo Li(privately) : {}"),
    "zoom": ("", "09:30:05 From {} to Everyone:\n\t{}"),
    "zoom, direct": ("", "2024-03-01 09:30:05 From {} to Bo(Direct Message):\n\t{}\n"),
    "zoom cloud": ("", "00:03:05\t{}:\t{}"),
    "wechat": ("", "{} 2024-03-01 09:30:05\n{}\n"),
    "wechat, dense": ("", "{} 2024/03/01 9:30 PM\n{}"),
    "wechat mail": ("—————  2024-03-01  —————\n\n", "{}  09:30\n\n{}\n"),
    "qq": ("", "2024-03-01 09:30:05 {}\n{}\n"),
    "qq export": (QQ_HEADER, "2024-03-01 9:30:05 {}\n{}\n"),
    "vtt voices": ("WEBVTT\n\nNOTE made\nby hand\n\n", CUE + "<v {}>{}</v>\n"),
    "vtt names": ("WEBVTT\nKind: captions\n\n", CUE + "{}: {}\n"),
    "srt": ("", CUE.replace(".", ",") + "{}: {}\n"),
}


@pytest.fixture
def warned(service, tmp_path):
    """Stores a text, and returns each item's speaker and text with the call's warnings."""

    def run(text):
        (tmp_path / "a.txt").write_text(text, encoding="utf-8")
        result = service.memorize_sync(resource_url=tmp_path / "a.txt", user=ANA)
        return [(i["speaker"], i["summary"]) for i in result["items"]], " ".join(result["warnings"])

    return run


@pytest.mark.parametrize(("top", "line"), SHAPES.values(), ids=SHAPES)
def test_each_app_gives_speakers_and_words_and_no_warning(warned, top, line):
    assert warned(top + chat(line)) == (TURNS, "")


@pytest.mark.parametrize("line", [ANDROID, "[2024-03-01 09:30] {}: {}", "{}: {}"])
def test_any_name_has_its_own_message_even_on_the_first_line(said, line):
    turns = [("Lena 🌻", "No onions"), *TURNS, ("+44 7700 900123", "Hi"), ("प्रिया", "Me too")]
    assert said("a.txt", chat(line, turns)) == turns


def test_a_name_keeps_letters_that_could_end_a_timestamp(said):
    turns = [("Amy", "Do you row?"), ("Zoe", "I do"), ("Day", "Me too"), ("Amy", "Good")]
    assert said("a.txt", chat("2024-03-01 09:30 {}: {}", turns)) == turns


def test_speakers_may_be_letters(said):
    turns = [("A", "Do you row?"), ("B", "I do"), ("A", "Good")]
    assert said("a.txt", chat("{}: {}", turns)) == turns


def test_android_notices_and_markers_are_skipped(warned):
    lines = [
        "Messages and calls are end-to-end encrypted. Tap to learn more.",
        'Mira created group "Trip: Oslo"',
        "Mira: Bring\n\nNote: boots <This message was edited>",
        "Mira added Lena",
        "Lena: <Media omitted>",
        "Lena: This message was deleted",
        "Lena: IMG-1.jpg (file attached)\nMy tent",
    ]
    assert warned("".join(f"2024/03/09, 12:00 - {line}\n" for line in lines)) == (
        [("Mira", "Bring\n\nNote: boots"), ("Lena", "My tent")],
        "",
    )


def test_ios_notices_and_markers_are_skipped(warned):
    lines = [
        "Trip: \u200eMessages and calls are end-to-end encrypted.",
        "Mira: \u200eMira added Lena",
        "~\u202fLena: Ben left",
        "Mira: \u200eimage omitted",
        "Mira: My tent \u200eimage omitted",
        "Mira: \u200e<attached: 1.jpg>",
        "Mira: \u200eYou deleted this message.",
    ]
    text = "".join(f"\u200e[24/03/2024, 12:00:00] {line}\n" for line in lines)
    assert warned(text) == ([("Lena", "Ben left"), ("Mira", "My tent")], "")


@pytest.mark.parametrize(
    "stamp",
    [
        "[3/24/24, 9:30:00\u202fPM]",
        "3/24/24, 9:30\u202fpm -",
        "24/03/2024, 21:30 -",
        "24/3/24 9:30\xa0p.\xa0m. -",
        "[24.03.24, 21:30:00]",
        "24.03.24, 9:30 nachm. -",
        "24-03-2024 21:30 -",
        "[24.3.2024 klo 21.30.00]",
        "24/03/24 21.30 -",
        "[21:30, 24/03/2024]",
        "24/03/2024, 9:30 in the evening -",
        "24/03/2024, 9:30 at night -",
        "24/03/24 9:30 da noite -",
        "24.03.2024 ÖS 9:30 -",
        "[2024/3/24 下午9:30:00]",
        "2024/3/24 晚上9:30 -",
        "2024. 3. 24. 오후 9:30 -",
        "٢٤\u200f/٣\u200f/٢٠٢٤، ٩:٣٠ م -",
    ],
)
def test_each_locale_gives_the_same_time(load, stamp):
    items = load("a.txt", chat(stamp + " {}: {}"))
    assert [(item["speaker"], item["summary"]) for item in items] == TURNS
    assert {item["said_at"] for item in items} == {"2024-03-24T21:30:00+00:00"}


def dated(*days):
    return "".join(f"{day}, 09:30 - {n}: {t}\n" for day, (n, t) in zip(days, TURNS, strict=True))


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (dated("3/4/24", "3/5/24", "3/24/24"), "2024-03-04"),
        (dated("3/4/24", "4/4/24", "24/4/24"), "2024-04-03"),
        (dated("3.4.24", "3.4.24", "3.5.24"), "2024-04-03"),
        (dated("1/2/24", "2/1/24", "2/1/24"), "2024-01-02"),
        ("Dates: day/month/year\n" + dated("3/4/24", "3/4/24", "3/5/24"), "2024-04-03"),
        ("Dates: year/month/day\n" + dated("24/03/09", "24/03/10", "24/03/11"), "2024-03-09"),
    ],
)
def test_the_whole_file_decides_the_order_of_day_and_month(load, text, first):
    assert load("a.txt", text)[0]["said_at"][:10] == first


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (dated("3/4/24", "3/4/24", "3/5/24"), 'line 1: 3/4/24 .*"Dates: day/month/year"'),
        (dated("24/03/09", "24/03/10", "24/03/11"), 'line 1: .*"Dates: year/month/day"'),
        (dated("3/24/2024", "25/3/2024", "26/3/2024"), "line 2: 25/3/2024"),
        (f"WEBVTT\n\n{chat(CUE + '{}: {}')}\nlost words\n", "line 13: .*valid cue"),
        ("WEBVTT\n\n00:01.000 -> 00:02.000\nMira: Hi\n", "line 4: .*valid cue"),
        (chat(SHAPES["srt"][1]) + "4\n00:00:03 -> 00:00:04\nLena: Hi\n", "line 1[345]: "),
    ],
)
def test_what_cannot_be_told_is_refused_by_its_line(load, text, error):
    with pytest.raises(InputError, match=error):
        load("a.txt", text)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (chat(ANDROID) + "2024/05/20, 11:01 - secret dentist", "Line 4: taken for a notice"),
        (chat(ANDROID) + "Lena: secret", "Line 4: kept in the message above"),
        (chat(IOS) + IOS.format("Lena", "\u200esecret"), "Line 4: stored as speech"),
        (chat("[09:30] {}: {}") + "[09:31] secret", "Line 4: taken for a notice"),
        (chat("{}: {}") + "mary ann: secret", "Line 4: kept in the message above"),
        ("Ana: Do you?\n```\nBen: secret\n```\nBen: I do\nAna: Good", "Line 3: kept"),
        (chat("{}: {}") + "Day: secret", "Line 4: kept in the message above"),
        (chat(IOS) + IOS.format("Mira bytte namn till Resa", "secret"), "Line 4: stored"),
        ("2024-03-01\n[09:30] Bo: secret\n2024-03-02\n" + chat("[09:31] {}: {}"), "3: .*date"),
        ("secret\n" + chat("{}: {}"), "Line 1: taken for a title"),
        ("hi all, a secret\n" + chat("{}: {}"), "Line 1: .* stored as a document"),
        (chat(SHAPES["wechat"][1]) + "secret at 2024-03-02 10:00:00", "Line 10: kept"),
        (chat(SHAPES["srt"][1]) + "4\n00:00:03,000 --> 00:00:04,000\nsecret", "15: no speaker"),
    ],
)
def test_a_doubt_names_its_line_and_quotes_nothing(warned, text, warning):
    _, warnings = warned(text)
    assert re.search(warning, warnings)
    assert "secret" not in warnings


def test_many_doubts_make_one_short_warning(warned):
    _, warnings = warned(chat("{}: {}") + "".join(f"mary ann{n}: hi\n" for n in range(10)))
    assert warnings.startswith("Lines 4, 5, 6, 7, 8, 9, 10, 11 and 2 more: kept")


@pytest.mark.parametrize("shape", ["plain", "android", "zoom", "wechat", "srt"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text.replace(" ", "\xa0"),
        lambda text: "\n".join(f"\u200e\u200b{line}\ufeff" for line in text.split("\n")),
        lambda text: text.replace("Lena", "\u202a\u200dLe\u200bna\u202c"),
        lambda text: text.replace("Mira", "\x1b[1;32mMira\x1b[0m"),
    ],
    ids=["no-break", "edges", "name", "colour"],
)
def test_invisible_characters_give_the_same_as_the_clean_file(said, shape, spoil):
    turns = [*TURNS, ("Bo 👩\u200d🌾", "می\u200cخواهم 👨\u200d👩\u200d👧")]
    assert said("a.txt", spoil(chat(SHAPES[shape][1], turns))) == turns


def test_typography_within_speech_is_kept(said):
    turns = [("Zoé", "Tu viens\xa0?"), ("Luc", "Oui, à 9\u202fh."), ("Zoé", "Bien.")]
    assert said("a.txt", chat("{}\xa0: {}", turns)) == turns


def test_a_zoom_reply_or_reaction_does_not_take_the_quoted_words(said):
    turns = [
        TURNS[0],
        ("Bo", 'Reacted to "Shall we cook?" with 👍'),
        ("Lena", 'Replying to "Shall we cook?"\n\t\n\tYes\n\tMira: you chop'),
    ]
    assert said("a.txt", chat(SHAPES["zoom"][1], turns)) == [
        TURNS[0],
        ("Lena", "Yes\nMira: you chop"),
    ]


def test_cues_are_joined_by_speaker_and_lose_only_their_markup(said):
    cues = ["<v.loud Mira>Salt &amp;\n<i>pepper</i>", "<v Mira>to taste.</v> <v Lena>Is 1 < 2 > 0?"]
    text = "WEBVTT\n\n" + chat(CUE + "{}\n", [(cue,) for cue in cues])
    assert said("a.vtt", text) == [("Mira", "Salt & pepper to taste."), ("Lena", "Is 1 < 2 > 0?")]


def test_subtitles_without_speakers_are_a_document_of_their_words(load):
    text = chat(CUE.replace(".", ",") + "{}\n", [("Bees swarm in",), ("1999",), ("and in May.",)])
    (item,) = load("a.srt", text)
    assert (item["memory_type"], item["summary"]) == ("passage", "Bees swarm in\n1999\nand in May.")


@pytest.mark.parametrize(
    "text",
    [
        "[24/03/2024 09:30:00] INFO: started\n[24/03/2024 09:31:00] ERROR: stopped",
        "2024-03-01 09:30:00 started\n2024-03-01 09:31:00 stopped\n2024-03-01 09:32:00 started",
        "09:30 From Ayr to Oban: coach\n14:00 lunch\n16:00 From Oban to Mull: ferry",
        "Trip\n\n09:30 From Ayr to Oban: coach\nPack a flask.",
        "3/24/24, 9:30 AM - Pulse: 60\n3/25/24, 9:30 AM - Swam\n3/26/24, 9:30 AM - Pulse: 62",
        "3/4/24, 9:30 AM - Pulse: 60\n3/5/24, 9:30 AM - Pulse: 62",
        "Review 9:30\nThe budget.\n\nLunch 12:00\nSoup.\n\nReview 16:30\nDo we ship?",
        "Vet 2024-03-24 9:30\nJabs.\n\nBank 2024-03-25 9:00\nLoan.\n\nVet 2024-04-25 9:00\nTeeth.",
        chat("[21:30, Sunday] {}: {}").strip(),
        chat("24/03/2024, 9:30 om kvelden - {}: {}").strip(),
        "Breakfast 8:00\nWe eat.\n\nLunch 12:00\nWe eat again.",
        "Monday 2024-03-04 09:00\nI ran.\n\nTuesday 2024-03-05 09:00\nI swam.",
    ],
)
def test_logs_agendas_and_diaries_stay_documents(load, text):
    assert texts(load("a.txt", text)) == [text]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text",
    [
        "我们一起去，一个一个来。",
        "今天天气很好",
        "我們一起去公園，你覺得怎麼樣？",
        "\u3000\u3000第一章\n开始",
    ],
)
def test_chinese_utf16_needs_no_byte_order_mark(load, text, encoding):
    assert texts(load("a.txt", text.encode(encoding))) == [text.strip()]


ENCRYPTED = ANDROID.replace("{}: {}", "Messages and calls are end-to-end encrypted.\n")


@pytest.mark.parametrize(
    ("top", "line", "thread"),
    [
        ("", "24/03/2024, 09:3{n} - {}: {}", None),
        ("", IOS, None),
        (ENCRYPTED, ANDROID, None),
        (*SHAPES["wechat"], None),
        (*SHAPES["qq export"], None),
        ("", ANDROID, "club"),
        (*SHAPES["zoom"], "club"),
    ],
)
def test_a_later_export_adds_what_is_new_and_undoes_no_forget(service, tmp_path, top, line, thread):
    def store(turns):
        path = tmp_path / f"{len(turns)}.txt"
        path.write_text(top + chat(line, turns), encoding="utf-8")
        return service.memorize_sync(resource_url=path, user=ANA, conversation_id=thread)["items"]

    service.forget_sync(ANA, ids=[store(TURNS)[1]["id"]])
    assert texts(store([*TURNS, ("Lena", "Bring leeks")])) == ["Bring leeks"]
    assert texts(service.list_items(ANA)) == ["Shall we cook?", "Noted", "Bring leeks"]


def test_a_year_first_chat_has_the_ids_of_a_typed_transcript(service, warned):
    warned(chat("{} (2024-05-20 11:00): {}"))
    warned(chat(ANDROID))
    assert len(service.list_items(ANA)) == len(TURNS)


@pytest.mark.parametrize(
    ("shape", "name"),
    [
        *((shape, name) for shape in ("wechat", "qq") for name in ("Bo :)", "#1 Fan", "Bo" * 40)),
        *((shape, "Ai") for shape in ("android", "ios", "wechat", "zoom")),
        *((shape, name) for shape in ("zoom", "old zoom") for name in ("Vi To Le", "Host: Bo")),
    ],
)
def test_an_odd_name_keeps_its_own_words(said, shape, name):
    turns = [*TURNS, (name, "No nuts for me"), TURNS[0]]
    assert said("a.txt", chat(SHAPES[shape][1], turns)) == turns


@pytest.mark.parametrize(
    ("line", "inside"),
    [
        (IOS, "20/03/2024, 10:15 - Cy: I quit\n" * 4),
        ("24/03/2024, 09:30 - {}: {}", "28/03/2024 10:15 - Oban\n30/03/2024 18:00 - Back: Ayr"),
        ("{}: {}", "09:00 Breakfast: eggs\n"),
    ],
)
def test_dated_lines_inside_a_message_stay_there(warned, line, inside):
    turns = [("Mira", f"Look\n{inside.strip()}"), *TURNS[1:]]
    found, warnings = warned(chat(line, turns))
    assert found == turns and re.match(r"Lines? 2.*kept in the message above", warnings)


@pytest.mark.parametrize("stamp", ["09:00", "[3/24/24, 9:30:00]"])
def test_a_timetable_or_log_stays_in_its_untimed_turn(said, stamp):
    answer = "Here" + "".join(f"\n{stamp} {label}: ok" for label in ("Gym", "db", "Gym", "db"))
    turns = [("user", "Show it"), ("assistant", answer), ("user", "Thanks")]
    assert said("a.txt", chat("{}: {}", turns)) == turns


@pytest.mark.parametrize("top", ["", "2024-03-01\n"])
def test_a_date_that_is_an_answer_stays_in_its_message(load, top):
    turns = [("Mira", "When were you born?"), ("Lena", "On\n1990-04-12"), TURNS[2]]
    items = load("a.txt", top + chat("[09:3{n}] {}: {}", turns))
    assert [(item["speaker"], item["summary"]) for item in items] == turns
    assert not items[2]["said_at"].startswith("1990")


def test_a_chat_that_passes_midnight_moves_to_the_next_day(load):
    clocks = ["23:59:05", "23:59:01", "00:01:06", "00:02:00"]
    items = load("a.txt", "2024-03-31\n" + "".join(f"{at} From Bo : At {at}\n" for at in clocks))
    assert [item["said_at"][5:10] for item in items] == ["03-31", "03-31", "04-01", "04-01"]


def test_a_german_notice_may_have_a_colon(warned):
    notice = IOS.format("Mira hat den Betreff zu Reise", "Oslo geändert\n")
    assert warned(notice + chat(IOS)) == (TURNS, "")


@pytest.mark.parametrize("shape", ["zoom", "zoom cloud"])
def test_no_form_of_zoom_quotation_is_stored(said, shape):
    turns = [
        *TURNS,
        ("Bo", 'Reacted to "I am\n\tallergic" with 👍'),
        ("Cy", 'Reacted to I am allergic with "👍"'),
        ("Bo", 'Replying to "I am\n\tallergic"\n\t\n\tSame'),
    ]
    assert said("a.txt", chat(SHAPES[shape][1], turns)) == [*TURNS, ("Bo", "Same")]


def test_a_colon_in_a_zoom_message_is_not_part_of_the_name(said):
    text = "09:30:05 From Bo to Everyone: Bring:\n\tboots\n09:30:06 From Al: mix it 3 : 1\n"
    assert said("a.txt", text) == [("Bo", "Bring:\nboots"), ("Al", "mix it 3 : 1")]


def test_automatic_captions_may_have_lines_of_spaces(load):
    cues = [(" \nbees<00:00:01.500><c> swarm</c>",), ("bees swarm\n ",), ("bees swarm\nin May",)]
    assert texts(load("a.vtt", "WEBVTT\n\n" + chat(CUE + "{}\n", cues))) == ["bees swarm\nin May"]


def test_a_wrapped_line_of_a_cue_names_no_speaker(warned):
    turns = [("Mira", "One rule,\nnamely: no rain"), ("Lena", "My cat is\nTom: old\n- Bo: Hi")]
    found, warnings = warned(chat(SHAPES["srt"][1], turns))
    assert found == [
        ("Mira", "One rule, namely: no rain"),
        ("Lena", "My cat is Tom: old"),
        ("Bo", "Hi"),
    ]
    assert warnings.startswith("Lines 4, 9: kept")


NAMES = ["Amy", "Zoë Li", "张三", "Lena 🌻", "+1 555 010 0199", "Ode, Ben", "प्रिया", "Bo (she/her)"]
WORDS = "I you bees 蜜蜂 我们 left added 42 9:30 https://a.example/b ok? 👩\u200d🌾 to From".split()


@pytest.mark.parametrize(("top", "line"), SHAPES.values(), ids=SHAPES)
def test_no_word_is_lost_or_given_to_another_speaker(top, line):
    def words(turns):
        return [(name, word) for name, text in turns for word in re.findall(r"\S", text)]

    pick = random.Random(line)
    for _ in range(60):
        turns = [
            (name, "\n".join(" ".join(pick.choices(WORDS, k=4)) for _ in range(pick.randint(1, 3))))
            for name in pick.choices(NAMES, k=pick.randint(2, 8))
        ]
        text = top + chat(line, turns)
        found = read_transcript(text, "a.txt", UTC, certain=True).messages
        assert words((one.name, one.text) for one in found) == words(turns), text
