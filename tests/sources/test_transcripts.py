import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_memu import InputError
from tests.support import texts

TALK = "Ana: I keep bees.\nBen Ode: Do they sting?\nAna: Rarely.\nCara: Mine do.\n"
TURNS = [
    ("Ana", "I keep bees."),
    ("Ben Ode", "Do they sting?"),
    ("Ana", "Rarely."),
    ("Cara", "Mine do."),
]


@pytest.mark.parametrize(
    "text",
    [
        TALK,
        f"Bee club\n========\n\n{TALK}",
        f"# Bee club\nDate: 1 March\nAttendees: Ana, Ben, Cara\n\n{TALK}",
        TALK.replace("\n", "  \n\n\n"),
        TALK.replace(": ", "："),
        TALK.replace(": ", ":"),
        TALK.replace("Ana:", "**Ana:**").replace("Cara:", "**Cara**:"),
        "".join(f"  [00:0{n}:10] {line}" for n, line in enumerate(TALK.splitlines(True))),
    ],
)
def test_every_way_of_writing_a_transcript_gives_the_same_memory(said, text):
    assert said("a.txt", text) == TURNS


def test_chinese_names_speak_and_a_phrase_before_a_colon_does_not(said):
    text = "养蜂周会\n\n张三：我养了蜜蜂。\n我的打算是：再买两箱。\n欧阳娜娜：会蜇人吗？\n张三:很少"
    assert said("a.txt", text) == [
        ("张三", "我养了蜜蜂。\n我的打算是：再买两箱。"),
        ("欧阳娜娜", "会蜇人吗？"),
        ("张三", "很少"),
    ]


def test_lines_without_a_speaker_continue_the_turn(said):
    more = "\nNote: three hives\nHere is the plan: more\nhttps://example.com\nAt 9:30 daily"
    first, *rest = said("a.txt", TALK.replace("bees.", f"bees.{more}"))
    assert (first, rest) == (("Ana", f"I keep bees.{more}"), TURNS[1:])


def test_a_chat_log_skips_system_and_tool_turns_but_not_lines_that_look_like_them(said):
    question = "It crashes.\nSystem: Ubuntu\nModel: X1"
    answer = "Cause: a typo\n```\nuser: root\n```\nTool: grep"
    log = f"System: Be brief\nhuman: {question}\nAssistant: Wait\nTool: 42\nAI: {answer}"
    assert said("a.md", log) == [("user", question), ("assistant", "Wait"), ("assistant", answer)]


@pytest.mark.parametrize(
    "line",
    [
        "[2024-03-01 13:30] {}: {}",
        "2024-03-01T13:30:00Z {}: {}",
        "2024/3/1, 1:30 PM - {}: {}",
        "{} (2024-03-01 13:30): {}",
        "{} 2024年3月1日 13:30：{}",
        "[1709299800] {}: {}",
        "--- 2024-03-01 ---\n[13:30] {}: {}",
    ],
)
def test_timestamps_become_the_time_it_was_said(load, line):
    items = load("a.txt", "\n".join(line.format(*turn) for turn in TURNS))
    assert [(item["speaker"], item["summary"]) for item in items] == TURNS
    assert {item["said_at"] for item in items} == {"2024-03-01T13:30:00+00:00"}


def test_a_date_with_two_readings_names_its_line(load):
    with pytest.raises(InputError, match=r"line 2: .*01/02/2024"):
        load("a.txt", "Ana: Hi\n01/02/2024, 09:30 - Ben: Do you row?\nAna: I do")


@pytest.mark.parametrize(
    "text",
    [
        "Bees need three things: sun, water and flowers.\nRemember: I feed them.",
        "# Bees\n\nQueen: lays eggs.\n\n## Workers\n\nQueen: rules.\nDrone: mates.\nQueen: dies.",
        "Queen: lays the eggs.\nDrone: a male bee.\nWorker: gathers food.",
        "Name: Ana\nCity: Oslo\nName: Ben\nCity: Rome",
        "Breakfast: eggs\nLunch: soup\nBreakfast: toast\nLunch: rice",
        "Monday: I ran.\nTuesday: I swam.",
        "2024-03-01 09:30 INFO: started\n2024-03-01 09:31 ERROR: stopped",
        f"We met on Friday, and this is how it went.\n{TALK.strip()}",
        "Cara: my bees swarmed\nUser: Help\nAssistant: Wait",
        "养蜂要点\n注意：我们不要在雨天开箱。\n材料：蜂箱、手套",
    ],
)
def test_other_text_with_colons_is_a_document(load, text):
    (item,) = load("a.md", text)
    assert (item["memory_type"], item["summary"]) == ("passage", text)


def test_modality_settles_a_doubt(load, said):
    assert said("a.txt", "Ana: Tea\nBen: Milk", modality="conversation") == [
        ("Ana", "Tea"),
        ("Ben", "Milk"),
    ]
    assert texts(load("a.txt", TALK, modality="document")) == [TALK.strip()]
    with pytest.raises(InputError, match="line 2: this text has no speaker"):
        load("a.txt", f"\nWe met on Friday.\n{TALK}", modality="conversation")


LINES = st.lists(st.text("ab 蜂。?", min_size=1).map(str.strip).filter(bool), min_size=1)


@pytest.mark.slow
@given(st.lists(st.tuples(st.sampled_from(["Ana", "Zoë Li", "张三"]), LINES), min_size=1))
def test_a_written_transcript_reads_back(said, turns):
    turns = [(name, "\n".join(lines)) for name, lines in turns]
    text = "\n".join(f"{name}: {words}" for name, words in turns)
    assert said("a.txt", text, modality="conversation") == turns
