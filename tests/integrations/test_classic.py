import pytest
from langchain_classic.chains import ConversationChain
from langchain_core.runnables import RunnableLambda

from langchain_memu import ScopeError
from langchain_memu.classic import MemuClassicMemory
from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, BEN, texts
from tests.support.agents import prompt_of, run_as


def chain_with(service, **settings):
    memory = MemuClassicMemory(service=service, **settings)
    return ConversationChain(llm=ScriptedChatModel(["Noted."]), memory=memory)


async def test_a_conversation_chain_remembers_across_conversations(service):
    chain = chain_with(service, where=ANA)
    assert chain.predict(input="I keep bees") == "Noted."
    await chain.ainvoke({"input": "I row"})
    assert 'Human: "I keep bees"' in prompt_of(chain.llm.calls[1])
    chain.memory.clear()
    chain.invoke("What do I keep?")
    turns, _, recalled = prompt_of(chain.llm.calls[2]).partition("<memory>")
    assert ("bees" in turns, "bees" in recalled) == (False, True)
    assert len(service.list_items(ANA)) == 6


def test_one_chain_serves_the_user_named_in_its_inputs(service):
    chain = chain_with(service)
    chain.batch([ANA | {"input": "I keep bees"}, BEN | {"input": "I keep goats"}])
    chain.memory.clear(ANA)
    chain.invoke(BEN | {"input": "What do I keep?"})
    prompt = prompt_of(chain.llm.calls[-1])
    assert ('Human: "I keep goats"' in prompt, "bees" in prompt) == (True, False)


def test_it_never_takes_the_scope_of_an_enclosing_run(service):
    chain = chain_with(service)
    outer = RunnableLambda(lambda given: chain.invoke(given, run_as("ben")))
    with pytest.raises(ScopeError, match="among the chain's inputs"):
        outer.invoke({"input": "I keep goats"}, run_as("ana"))
    outer.invoke(BEN | {"input": "I keep goats"}, run_as("ana"))
    assert (service.list_items(ANA), texts(service.list_items(BEN))[0]) == ([], "I keep goats")
