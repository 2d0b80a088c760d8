"""What reaches the model: each life's requests through an agent, beside a plain vector store.

python -m benchmarks.prompts --prefeval FILE [--facts] [--prompts FILE]
"""

import argparse
import os
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

from langchain.agents import create_agent
from langchain_core.vectorstores import InMemoryVectorStore

from benchmarks import lives
from benchmarks.bench import print_table
from benchmarks.embedders import VECTORS, Recorded
from benchmarks.fit_usefulness import collect, fit, held_out_classifiers
from langchain_memu import MemoryService, MemuMiddleware
from langchain_memu.domain.text import count_tokens
from langchain_memu.ranking import usefulness
from langchain_memu.retrieve.block import quoted
from langchain_memu.testing import ScriptedChatModel

BUDGET = 1000
NO_BUDGET = {"budget_tokens": None}
BY_RULE = {"route_intention": False, "sufficiency_check": False}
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

    def summarize(call):
        def joined(job):
            return " ".join([*reversed(job["facts"]), job["summary_so_far"]])

        written = [{"name": job["name"], "summary": joined(job)} for job in call.data["categories"]]
        caption = call.data.get("conversation")
        return {"categories": written, "caption": caption and joined(caption)}

    return ScriptedChatModel(
        {
            "route": {"needs_retrieval": True},
            "sufficiency": {"sufficient": False},
            "extract": extract,
            "reconcile": reconcile,
            "summarize": summarize,
        }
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


def stored(life: lives.Life, embeddings: Recorded, **settings) -> MemoryService:
    service = MemoryService(
        embeddings=embeddings, clock=lambda: life.now, timezone=life.now.tzinfo, **settings
    )
    life.store_in(service)
    return service


def measure(everyone: list[lives.Life], embeddings: Recorded, *, facts: bool):
    """Ask each life's requests with a classifier and weights that were fitted without that life."""
    classifiers, services, cases = held_out_classifiers(everyone), [], []
    for life, classifier in zip(everyone, classifiers, strict=True):
        with classifier:
            services.append(stored(life, embeddings))
            cases.append(collect(services[-1], life))
    rows: dict[str, list[Outcome]] = defaultdict(list)
    for number, (life, service) in enumerate(zip(everyone, services, strict=True)):
        weights = fit(cases[:number] + cases[number + 1 :])
        with classifiers[number], patch.object(usefulness, "weights", return_value=weights):
            prompters = {
                "langchain-memu": through_agent(service, life),
                "Its top ten, with no budget": through_agent(service, life, options=NO_BUDGET),
                "A plain vector store": plain_store(embeddings, life),
            }
            if facts:
                model = {"llm": labelled_model(life), "retrieve_config": BY_RULE}
                with_facts = stored(life, embeddings, **model)
                prompters["With facts from the labels"] = through_agent(with_facts, life)
            for name, prompt in prompters.items():
                rows[name] += [Outcome(life, r, prompt(r["request"])) for r in life.requests]
    return rows, services


def read_times(everyone: list[lives.Life], services: list[MemoryService]) -> list[str]:
    """The median warm read without and with a budget, taking turns, with no embedding time."""
    times: dict[int | None, list[float]] = {None: [], BUDGET: []}
    for life, service in zip(everyone, services, strict=True):
        for request, budget in product(life.requests, times):
            started = time.perf_counter()
            service.retrieve_sync(request["request"], life.user, budget_tokens=budget)
            times[budget].append(1000 * (time.perf_counter() - started))
    plain, budgeted = map(median, times.values())
    return [f"{plain:.1f}", f"{budgeted:.1f}", f"{budgeted / plain:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefeval", default=os.environ.get("PREFEVAL_FILE"), help="for padding")
    parser.add_argument("--keep", type=Path, default=".bench", help="where vectors are kept")
    parser.add_argument("--facts", action="store_true", help="also with facts from the labels")
    parser.add_argument("--prompts", type=Path, help="write every prompt to this file")
    arguments = parser.parse_args()
    embeddings = Recorded(arguments.keep / VECTORS, "recorded")
    everyone = lives.load(arguments.prefeval)
    rows, services = measure(everyone, embeddings, facts=arguments.facts)
    report(rows)
    header = ["No budget, ms", "With a budget, ms", "Ratio"]
    print_table("Warm reads", header, [read_times(everyone, services)])
    if arguments.prompts:
        shown = (f"{o.request['request']}\n{o.prompt}" for o in rows["langchain-memu"])
        arguments.prompts.write_text("\n\n".join(shown), "utf-8")


if __name__ == "__main__":
    main()
