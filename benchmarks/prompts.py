"""What reaches the model: each life's requests through an agent, beside a plain vector store.

python -m benchmarks.prompts --prefeval FILE [--facts] [--show 3]
"""

import argparse
import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from langchain.agents import create_agent
from langchain_core.vectorstores import InMemoryVectorStore

from benchmarks import lives
from benchmarks.bench import print_table
from benchmarks.embedders import VECTORS, Recorded
from benchmarks.fit_usefulness import collect, fit
from langchain_memu import MemoryService, MemuMiddleware
from langchain_memu.domain.text import count_tokens
from langchain_memu.ranking import usefulness
from langchain_memu.retrieve.block import quoted
from langchain_memu.testing import ScriptedChatModel

BUDGET = 1000
FACT_TYPES = {"rule": "instruction", "event": "event"}
Prompter = Callable[[str], str]


@dataclass(frozen=True)
class Outcome:
    """One request's prompt, against its labels."""

    life: lives.Life
    request: dict
    prompt: str

    def has(self, phrase: str) -> bool:
        return quoted(phrase)[1:-1] in self.prompt

    @property
    def needs_met(self) -> float:
        return mean(map(self.has, self.request["needs"]))

    @property
    def misleads(self) -> bool:
        """Whether it shows a stale statement, and lacks something that replaced it."""
        turns = [message for thread in self.life.threads for message in thread.messages]
        for phrase in filter(self.has, self.request["stale"]):
            slot = next(turn for turn in turns if phrase in turn["content"]).get("slot")
            later = [turn["content"] for turn in turns if slot and turn.get("slot") == slot]
            needs = self.request["needs"]
            replacing = [need for need in needs if any(need in text for text in later)] or needs
            if not any(map(self.has, replacing)):
                return True
        return False


def through_agent(service: MemoryService, life: lives.Life, **settings) -> Prompter:
    """The system message that an agent's model is sent, for a request in a new thread."""
    model = ScriptedChatModel(["Okay."])
    agent = create_agent(model, middleware=[MemuMiddleware(service, save=False, **settings)])

    def prompt(request: str) -> str:
        agent.invoke({"messages": request}, {"configurable": life.user})
        return "".join(m.text for m in model.calls[-1].messages if m.type == "system")

    return prompt


def plain_store(embeddings: Recorded, life: lives.Life) -> Prompter:
    """The nearest messages, dated, that fit the budget. One that does not fit is skipped."""
    store = InMemoryVectorStore(embeddings)
    said = [(t.at, m["role"], m["content"]) for t in life.threads for m in t.messages]
    lines = [{"line": f"[{at.date()}] {role}: {quoted(text)}\n"} for at, role, text in said]
    store.add_texts([text[:512] for _, _, text in said], lines)

    def prompt(request: str) -> str:
        text = ""
        for document in store.similarity_search(request, k=100):
            if count_tokens(text + document.metadata["line"]) <= BUDGET:
                text += document.metadata["line"]
        return text

    return prompt


def labelled_model(life: lives.Life) -> ScriptedChatModel:
    """A model that states each labelled message as a fact, and knows which replaces which."""
    turns = {
        m["content"]: m for t in life.threads for m in t.messages if m.get("kind", "none") != "none"
    }

    def extract(call):
        facts = [
            {
                "text": m["text"][:1000],
                "type": FACT_TYPES.get(turn["kind"], "profile"),
                "sources": [m["id"]],
            }
            for m in call.data["messages"]
            if "id" in m and (turn := turns.get(m["text"]))
        ]
        return {"facts": facts}

    def reconcile(call):
        slots = {
            f["id"]: turns.get(f["text"], {}).get("slot")
            for f in call.data["known"] + call.data["new"]
        }
        return {
            "decisions": [
                {
                    "id": f["id"],
                    "conflicts_with": [
                        i for i, slot in slots.items() if slot and slot == slots[f["id"]]
                    ],
                }
                for f in call.data["new"]
            ]
        }

    return ScriptedChatModel(
        {"extract": extract, "reconcile": reconcile, "summarize": {"categories": []}}
    )


def report(rows: dict[str, list[Outcome]]) -> None:
    def summary(name: str, outcomes: list[Outcome]) -> list[str]:
        by_type = defaultdict(list)
        for outcome in outcomes:
            by_type[outcome.request["type"]].append(outcome.needs_met)
        shares = [
            mean(o.needs_met for o in outcomes),
            *(mean(by_type[kind]) for kind in lives.TYPES),
            mean(o.needs_met == 1 for o in outcomes),
            mean(o.misleads for o in outcomes if o.request["stale"]),
        ]
        tokens = mean(count_tokens(o.prompt) for o in outcomes)
        return [name, *(f"{share:.2f}" for share in shares), f"{tokens:.0f}"]

    header = ["", "Needs met", *map(str.title, lives.TYPES), "Complete", "Stale alone", "Tokens"]
    for language, title in (("en", "English"), ("zh", "Chinese")):
        chosen = {
            name: [o for o in all_ if o.life.language == language] for name, all_ in rows.items()
        }
        print_table(title, header, (summary(name, outcomes) for name, outcomes in chosen.items()))
    names = list(dict.fromkeys(o.life.name for outcomes in rows.values() for o in outcomes))
    by_life = (
        [row, *(f"{mean(o.needs_met for o in outcomes if o.life.name == n):.2f}" for n in names)]
        for row, outcomes in rows.items()
    )
    print_table("Needs met, by life", ["", *(name[5:] for name in names)], by_life)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefeval", default=os.environ.get("PREFEVAL_FILE"), help="for padding")
    parser.add_argument("--keep", type=Path, default=".bench", help="where vectors are kept")
    parser.add_argument("--facts", action="store_true", help="also with facts from the labels")
    parser.add_argument("--show", type=int, default=0, help="print this many prompts of each life")
    arguments = parser.parse_args()
    embeddings, everyone = (
        Recorded(arguments.keep / VECTORS, "recorded"),
        lives.load(arguments.prefeval),
    )
    rows: dict[str, list[Outcome]] = defaultdict(list)
    with ExitStack() as stack:

        def stored(life: lives.Life, **settings) -> MemoryService:
            service = MemoryService(
                embeddings=embeddings, clock=lambda: life.now, timezone=life.now.tzinfo, **settings
            )
            life.store_in(stack.enter_context(service))
            return service

        services = [stored(life) for life in everyone]
        cases = list(map(collect, services, everyone))
        for number, (life, service) in enumerate(zip(everyone, services, strict=True)):
            prompters = {"langchain-memu": through_agent(service, life)}
            prompters["With no budget"] = through_agent(
                service, life, options={"budget_tokens": None}
            )
            prompters["Plain vector store"] = plain_store(embeddings, life)
            if arguments.facts:
                rules_only = {"route_intention": False, "sufficiency_check": False}
                with_facts = stored(life, llm=labelled_model(life), retrieve_config=rules_only)
                prompters["With facts from the labels"] = through_agent(with_facts, life)
            without_this_life = fit(cases[:number] + cases[number + 1 :])
            with patch.object(usefulness, "weights", return_value=without_this_life):
                for name, prompt in prompters.items():
                    rows[name] += [Outcome(life, r, prompt(r["request"])) for r in life.requests]
            for outcome in rows["langchain-memu"][-len(life.requests) :][number % 7 :: 11][
                : arguments.show
            ]:
                print(f"\n{outcome.request['request']}\n{outcome.prompt}")
    report(rows)


if __name__ == "__main__":
    main()
