import json
import os
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_memu import ConfigError, InputError
from langchain_memu.evaluation import Turn, load_dataset
from tests.evaluation.data import locomo, longmemeval, saved

RECORDS = {"locomo": locomo, "longmemeval": longmemeval}
GONE = object()


def changed(record, path, value):
    node = record
    for key in path[:-1]:
        node = node[key]
    if value is GONE:
        del node[path[-1]]
    else:
        node[path[-1]] = value
    return record


def paths(node, path=()):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield (*path, key)
            yield from paths(node[key], (*path, key))


def test_locomo_sessions_come_oldest_first_with_speakers_and_captions(tmp_path):
    [sample] = load_dataset("locomo", saved(tmp_path, locomo()))
    assert [(session.id, session.date) for session in sample.sessions] == [
        ("session_2", datetime(2023, 5, 8, 13, 56, tzinfo=UTC)),
        ("session_10", datetime(2024, 1, 2, 0, 5, tzinfo=UTC)),
    ]
    assert sample.sessions[0].messages == [
        Turn("D2:1", "I keep bees on the roof.", "user", "Inés"),
        Turn("D2:2", "Look at this! [photo: a red kayak]", "user", "Tao"),
    ]


def test_locomo_evidence_is_mended_and_the_tempting_answer_is_never_the_reference(tmp_path):
    [sample] = load_dataset("LoCoMo", saved(tmp_path, locomo()))
    assert [(q.question_type, q.answer, q.evidence, q.unanswerable) for q in sample.qa_pairs] == [
        ("single-hop", "Inés", ("D2:1",), False),
        ("temporal", "2023", ("D10:1",), False),
        ("multi-hop", "Tao", ("D2:2", "D10:1"), False),
        ("open-domain", "Probably", (), False),
        ("adversarial", "Not mentioned in the conversation.", ("D2:1",), True),
    ]


def test_longmemeval_is_sorted_and_keeps_roles_evidence_and_the_date_of_asking(tmp_path):
    plain, abstention = load_dataset(
        "longmemeval", saved(tmp_path, longmemeval(), longmemeval("q2_abs"))
    )
    assert [session.id for session in plain.sessions] == ["filler", "filler#2", "late"]
    assert [turn.role for turn in plain.sessions[2].messages] == ["user", "assistant"]
    assert plain.asked_at == datetime(2023, 6, 1, 0, 58, tzinfo=UTC)
    [question] = plain.qa_pairs
    assert (question.answer, question.evidence, question.unanswerable) == ("3", ("late:1",), False)
    assert abstention.qa_pairs[0].unanswerable


def test_a_role_may_be_spelled_as_in_any_other_message(tmp_path):
    record = changed(longmemeval(), ("haystack_sessions", 0, 1, "role"), " AI")
    [sample] = load_dataset("longmemeval", saved(tmp_path, record))
    assert sample.sessions[-1].messages[1].role == "assistant"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_json_lines_in_any_usual_encoding_read_as_the_list_does(tmp_path, encoding):
    records = [locomo("a"), locomo("b")]
    lines = tmp_path / "data.jsonl"
    lines.write_text("\r\n".join(json.dumps(r, ensure_ascii=False) for r in records), encoding)
    assert load_dataset("locomo", lines) == load_dataset("locomo", saved(tmp_path, *records))


@pytest.mark.parametrize(
    ("name", "path", "value", "named"),
    [
        ("locomo", ("qa", 1, "category"), 6, "qa.1.category"),
        ("locomo", ("qa", 1, "answer"), GONE, "qa.1.answer"),
        ("locomo", ("qa", 0, "question"), " ", "qa.0.question"),
        ("locomo", ("conversation", "session_2", 1, "text"), GONE, "session_2.1.text"),
        ("locomo", ("conversation", "session_2", 1, "dia_id"), "D2:1", "dia_id 'D2:1'"),
        ("locomo", ("conversation", "session_2_date_time"), "8/5/23", "session_2_date_time"),
        ("locomo", ("conversation", "session_2_date_time"), GONE, "session_2_date_time"),
        ("locomo", ("conversation",), {}, "session_1"),
        ("longmemeval", ("haystack_dates", 2), GONE, "haystack_dates has 2"),
        ("longmemeval", ("haystack_dates", 1), "soon", "haystack_dates.1"),
        ("longmemeval", ("haystack_sessions", 0, 1, "role"), "cat", "haystack_sessions.0.1.role"),
        ("longmemeval", ("answer",), None, "answer"),
        ("longmemeval", ("answer",), float("nan"), "answer: nan"),
    ],
)
def test_a_malformed_file_names_the_record_and_field(tmp_path, name, path, value, named):
    file = saved(tmp_path, RECORDS[name]("good"), changed(RECORDS[name]("bad"), path, value))
    with pytest.raises(InputError) as caught:
        load_dataset(name, file)
    assert "record 2 ('bad')" in str(caught.value)
    assert named in str(caught.value)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "no records"),
        ("[1]", "record 1 must be an object"),
        ('[{"sample_id": ', "line 1"),
        (json.dumps([longmemeval()]), 'no "sample_id"'),
        (json.dumps([locomo(), locomo()]), "'conv-1' occurs 2 times"),
    ],
    ids=["empty", "number", "cut off", "other set", "repeated"],
)
def test_a_file_that_is_not_the_data_set_is_refused(tmp_path, text, problem):
    (tmp_path / "data.json").write_text(text)
    with pytest.raises(InputError, match=problem):
        load_dataset("locomo", tmp_path / "data.json")


def test_an_unknown_data_set_or_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match="locomo or longmemeval"):
        load_dataset("squad", tmp_path)
    with pytest.raises(InputError, match="is not a file"):
        load_dataset("locomo", tmp_path / "missing.json")


@pytest.mark.parametrize("name", RECORDS)
@given(data=st.data())
def test_any_damage_gives_a_sound_sample_or_an_input_error(tmp_path, name, data):
    path = data.draw(st.sampled_from(list(paths(RECORDS[name]()))))
    value = data.draw(st.sampled_from([GONE, None, True, -1, 1e400, "", "x", [], [[]], {}]))
    try:
        [sample] = load_dataset(name, saved(tmp_path, changed(RECORDS[name](), path, value)))
    except InputError as error:
        assert "record 1" in str(error)
    else:
        ids = [turn.id for turn, _ in sample.turns()]
        assert len(ids) == len(set(ids))
        assert all(set(qa.evidence) <= set(ids) and qa.answer for qa in sample.qa_pairs)


@pytest.mark.skipif("LOCOMO_FILE" not in os.environ, reason="LOCOMO_FILE names no copy of LoCoMo")
def test_the_published_locomo_loses_no_question_or_turn():
    text = Path(os.environ["LOCOMO_FILE"]).read_text("utf-8")
    samples = load_dataset("locomo", os.environ["LOCOMO_FILE"])
    assert sum(len(sample.qa_pairs) for sample in samples) == text.count('"category":')
    assert sum(1 for sample in samples for _ in sample.turns()) == text.count('"dia_id":')
