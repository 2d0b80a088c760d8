"""A scripted model that extracts facts by a fixed rule.

A message "... [text]" states the fact `text`. Facts of the form "subject is value" are the same
when both parts are, whatever follows, and conflict when only the subject is.
"""

import re

from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, texts


def extract(call):
    return {
        "facts": [
            {"text": text, "type": "profile", "sources": [message["id"]], "categories": ["goals"]}
            for message in call.data["messages"]
            if "id" in message
            for text in re.findall(r"\[(.+?)\]", message["text"])
        ]
    }


def reconcile(call):
    def parts(fact):
        return fact["text"].split()[:3:2]

    decisions, seen = [], list(call.data["known"])
    for fact in call.data["new"]:
        related = [other for other in seen if parts(other)[0] == parts(fact)[0]]
        same = [other["id"] for other in related if parts(other) == parts(fact)]
        against = [other["id"] for other in related if parts(other) != parts(fact)]
        decisions.append(
            {"id": fact["id"], "same_as": next(iter(same), None), "conflicts_with": against}
        )
        seen.append(fact)
    return {"decisions": decisions}


def summarize(call):
    def joined(job):
        return " ".join([job["summary_so_far"] or "Written:", *job["facts"]])

    categories = [{"name": job["name"], "summary": joined(job)} for job in call.data["categories"]]
    caption = call.data.get("conversation")
    return {"categories": categories, "caption": caption and joined(caption)}


def fact_model(**script):
    rules = {"extract": extract, "reconcile": reconcile, "summarize": summarize}
    return ScriptedChatModel(rules | script)


def facts(items):
    return [item for item in items if item["memory_type"] not in ("message", "passage")]


def everything(service, where):
    """All the text that any read of a scope can give."""
    items = service.list_items(where)
    context = service.retrieve_sync(
        "anything", where, route_intention=False, sufficiency_check=False
    )
    histories = [service.history(item["id"], where) for item in facts(items)]
    layers = (service.list_categories(where), service.list_resources(where))
    return str(
        [items, context["items"], context["categories"], context["resources"], histories, layers]
    )


def current(service, where=ANA):
    return texts(facts(service.list_items(where)))


def one_fact(text, **fields):
    return {"facts": [{"text": text, "type": "event", "sources": ["1"], **fields}]}


def read_by(llm):
    """The texts that the model was asked to take facts from, for each call."""
    calls = (call for call in llm.calls if call.task == "extract")
    return [[m["text"] for m in call.data["messages"] if "id" in m] for call in calls]
