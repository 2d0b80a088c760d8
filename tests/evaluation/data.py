"""Small invented samples in each data set's format, and a model for the harness."""

import json
from datetime import UTC, datetime

from langchain_memu.evaluation import BaseLLMClient, QAPair, Sample, Session, Turn


def locomo(sample_id="conv-1"):
    def turn(speaker, dia_id, text, **more):
        return {"speaker": speaker, "dia_id": dia_id, "text": text, **more}

    def qa(question, category, evidence, **answer):
        return {"question": question, "category": category, "evidence": evidence, **answer}

    conversation = {
        "speaker_a": "Inés",
        "speaker_b": "Tao",
        "session_10_date_time": "12:05 am on 2 January, 2024",
        "session_10": [
            turn("Tao", "D10:1", "I bought a cello in 2023."),
            turn("Inés", "D10:2", "我搬到了杭州。"),
        ],
        "session_2_date_time": "1:56 pm on 8 May, 2023",
        "session_2": [
            turn("Inés", "D2:1", "I keep bees on the roof."),
            turn("Tao", "D2:2", "Look at this!", blip_caption="a red kayak"),
        ],
        "session_11_date_time": "9:00 am on 5 March, 2024",
    }
    questions = [
        qa("Who keeps bees?", 4, ["D2:1"], answer="Inés"),
        qa("When was the cello bought?", 2, ["D:10:01"], answer=2023),
        qa("Who has a kayak and a cello?", 1, ["D2:2; D10:1", "D2:2", "D7:7", "D"], answer="Tao"),
        qa("Is a hive heavy?", 3, [], answer="Probably"),
        qa("What does Tao keep on the roof?", 5, ["D2:1"], adversarial_answer="bees"),
    ]
    return {"sample_id": sample_id, "conversation": conversation, "qa": questions}


def longmemeval(question_id="q1"):
    return {
        "question_id": question_id,
        "question_type": "knowledge-update",
        "question": "How many hives do I have?",
        "answer": 3,
        "question_date": "2023/06/01 (Thu) 00:58",
        "haystack_session_ids": ["late", "filler", "filler"],
        "haystack_dates": [
            "2023/06/01 (Thu) 09:00",
            "2023/05/02 (Tue) 10:15",
            "2023/05/03 (Wed) 10:15",
        ],
        "haystack_sessions": [
            [
                {"role": "user", "content": "I have three hives now.", "has_answer": True},
                {"role": "assistant", "content": "Well done.", "has_answer": False},
            ],
            [{"role": "user", "content": "Name a soup."}, {"role": "assistant", "content": ""}],
            [{"role": "user", "content": "Name a river."}],
        ],
        "answer_session_ids": ["late"],
    }


def saved(folder, *records):
    path = folder / "data.json"
    path.write_text(json.dumps(records, ensure_ascii=False), encoding="utf-8")
    return path


def sample(id_="s", said=("I keep bees.",), questions=1, **fields):
    """One session. `questions` is a list, or how many to make up."""
    turns = [Turn(f"t{n}", text) for n, text in enumerate(said, 1)]
    if isinstance(questions, int):
        questions = [QAPair(f"q{n}", f"{id_} question {n}?", "bees") for n in range(questions)]
    return Sample(
        id_, [Session("one", datetime(2024, 3, 1, tzinfo=UTC), turns)], questions, **fields
    )


def result(prediction, truth="bees", kind="single-hop", **fields):
    return {
        "sample_id": "s",
        "question_id": f"{prediction} {truth}",
        "question_type": kind,
        "question": "What do I keep?",
        "ground_truth": truth,
        "prediction": prediction,
    } | fields


class Model(BaseLLMClient):
    """Replies with text, or with what a function makes of the last message."""

    def __init__(self, reply="bees"):
        self.reply, self.calls = reply, []

    def chat(self, messages):
        self.calls.append(messages)
        return self.reply(messages[-1]["content"]) if callable(self.reply) else self.reply
