"""What a turn costs in model calls: the lives replayed through an agent, a turn at a time.

python -m benchmarks.model_calls
"""

from collections import Counter

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from benchmarks import lives
from benchmarks.bench import print_table
from benchmarks.prompts import labelled_model
from langchain_memu import MemoryService, MemuMiddleware
from langchain_memu.domain.text import count_tokens
from langchain_memu.testing import HashingEmbeddings, ScriptedChatModel

TASKS = ("route", "sufficiency", "extract", "reconcile", "summarize")
SETTINGS = {
    "Default": {},
    "`batch_turns=8`": {"memorize_config": {"batch_turns": 8}},
    "Routing and sufficiency set on": {
        "retrieve_config": {"route_intention": True, "sufficiency_check": True}
    },
}


def replay(life: lives.Life, settings: dict) -> Counter[str]:
    """Count a life's turns, the service's own calls by task, and their input tokens."""
    llm, now, counts = labelled_model(life), [life.now], Counter[str]()
    with MemoryService(
        llm=llm, embeddings=HashingEmbeddings(), clock=lambda: now[0], **settings
    ) as service:
        memory = MemuMiddleware(service)
        for number, thread in enumerate(life.threads):
            now[0], asked = thread.at, thread.messages[::2]
            model = ScriptedChatModel([reply["content"] for reply in thread.messages[1::2]])
            agent = create_agent(model, middleware=[memory], checkpointer=InMemorySaver())
            config = {"configurable": life.user | {"thread_id": str(number)}}
            for message in asked:
                agent.invoke({"messages": message["content"]}, config)
            counts["turns"] += len(asked)
    counts.update(call.task for call in llm.calls)
    counts["tokens"] = sum(count_tokens(m.text) for call in llm.calls for m in call.messages)
    return counts


def calls_a_turn(counts: Counter[str]) -> float:
    return sum(counts[task] for task in TASKS) / counts["turns"]


def main() -> None:
    rows = []
    for name, settings in SETTINGS.items():
        each = [replay(life, settings) for life in lives.load(None)]
        total = sum(each, Counter())
        by_task = [total[task] / total["turns"] for task in TASKS]
        calls = [calls_a_turn(total), max(map(calls_a_turn, each)), *by_task]
        rows.append([name, *(f"{n:.2f}" for n in calls), f"{total['tokens'] / total['turns']:.0f}"])
    header = ["", "Calls", "Worst life", *map(str.title, TASKS), "Input tokens"]
    print_table(f"A turn, over {total['turns']} turns", header, rows)


if __name__ == "__main__":
    main()
