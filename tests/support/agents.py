"""Scripted agents and chains for the tests of the integrations."""

import re
import uuid

from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate

from langchain_memu.testing import ScriptedChatModel

PROMPT = ChatPromptTemplate([("system", "{history}"), ("user", "{input}")])


def run_as(user, thread=None, **more):
    return {"configurable": {"user_id": user, **({"thread_id": thread} if thread else {}), **more}}


def calling(name, **arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": uuid.uuid4().hex}])


def forgetting_what_was_found(call):
    return calling("forget_memory", ids=re.findall(r"- ([0-9a-f]{32}):", call.messages[-1].text))


def prompt_of(call):
    return "\n".join(message.text for message in call.messages)


def agent_with(*middleware, script=("Noted.",), **arguments):
    """Returns an agent and its model."""
    model = ScriptedChatModel(list(script))
    return create_agent(model, middleware=middleware, **arguments), model


def say(agent, text, config=None, **arguments):
    return agent.invoke({"messages": [{"role": "user", "content": text}]}, config, **arguments)
