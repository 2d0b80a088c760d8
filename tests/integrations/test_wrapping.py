import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import HumanMessage, ToolMessage, trim_messages
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnablePassthrough

from langchain_memu import ConfigError, MemuMemory, ScopeError
from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, BEN, texts
from tests.support.agents import PROMPT, calling, run_as


def said(call):
    return [message.text for message in call.messages if not message.text.startswith("<memory>")]


@pytest.mark.parametrize(("where", "config"), [(ANA, None), (None, run_as("ana"))])
def test_inputs_that_name_another_user_are_refused(service, where, config):
    memory, model = MemuMemory(service, where), ScriptedChatModel(["Okay"])
    chain, inputs = memory.wrap(PROMPT | model), BEN | {"input": "My PIN?"}
    for call in (chain.invoke, memory.load_memory_variables):
        with pytest.raises(ScopeError, match="conflicts"):
            call(inputs, config)
    with pytest.raises(ScopeError, match="conflicts"):
        memory.save_context(inputs, "Okay", config)
    chain.invoke(ANA | {"input": "I row"}, config)
    assert (len(model.calls), texts(service.list_items(ANA))) == (1, ["I row", "Okay"])


@pytest.mark.parametrize("tail", [StrOutputParser(), RunnablePassthrough()])
def test_a_repeated_exchange_is_stored_each_time(service, tail):
    chain = MemuMemory(service, ANA).wrap(PROMPT | FakeListChatModel(responses=["Added."]) | tail)
    for _ in range(4):
        chain.invoke({"input": "Add one coffee"})
    assert texts(service.list_items(ANA)) == ["Add one coffee", "Added."] * 4


def test_an_exchange_saved_again_under_the_callers_id_is_stored_once(service):
    memory = MemuMemory(service, ANA)
    for _ in range(2):
        memory.save_context([HumanMessage("I row", id="1")], "Good")
    assert texts(service.list_items(ANA)) == ["I row", "Good"]


def test_a_cached_reply_is_stored_each_time(service):
    model = FakeListChatModel(responses=["Nine", "Ten", "Other"], cache=InMemoryCache())
    chain = MemuMemory(service, ANA).wrap((lambda given: given["input"]) | model)
    for question in ("Hours?", "Price?", "Hours?"):
        chain.invoke({"input": question})
    assert texts(service.list_items(ANA)) == ["Hours?", "Nine", "Price?", "Ten", "Hours?", "Nine"]


def test_inputs_that_are_passed_through_are_not_the_reply(service):
    chain = MemuMemory(service, ANA).wrap(RunnablePassthrough.assign(reply=lambda _: "Bonjour"))
    chain.invoke({"text": "Good day"})
    chain.invoke({"input": "Hello", "api_key": "secret"})
    assert texts(service.list_items(ANA)) == ["Good day", "Bonjour", "Hello", "Bonjour"]


def test_a_chains_working_state_is_not_stored_as_its_reply(service):
    chain = RunnablePassthrough.assign(context=lambda _: "A document", reply=lambda _: "Okay")
    with pytest.raises(ConfigError, match="Set output_key"):
        MemuMemory(service, ANA).wrap(chain).invoke({"input": "I row"})
    MemuMemory(service, ANA, output_key="reply").wrap(chain).invoke({"input": "I row"})
    assert texts(service.list_items(ANA)) == ["I row", "Okay"]


async def test_a_growing_list_is_streamed_and_stored_whole(service):
    model = ScriptedChatModel(['["a b", "c"]'])
    chain = MemuMemory(service, ANA).wrap((PROMPT | model | JsonOutputParser()).with_config())
    chunks = [chunk async for chunk in chain.astream({"input": "List"})]
    assert (len(chunks), chunks[-1]) == (3, await chain.ainvoke({"input": "Again"}))
    assert texts(service.list_items(ANA)) == ["List", '["a b", "c"]', "Again", '["a b", "c"]']


def test_text_becomes_messages_only_for_a_step_that_takes_them(service):
    memory, model = MemuMemory(service, ANA), ScriptedChatModel(["Okay"])
    steps = {"history": service.as_retriever(where=ANA), "input": RunnablePassthrough()}
    with pytest.raises(ConfigError, match="Pass a dict"):
        memory.wrap(steps | PROMPT | model).invoke("I row")
    for chain in (model.with_retry(), trim_messages(max_tokens=9, token_counter=len) | model):
        assert memory.wrap(chain).invoke("I row").text == "Okay"


def test_a_prompt_with_no_place_for_the_memory_is_refused(service):
    prompt = ChatPromptTemplate([("placeholder", "{chat_history}"), ("user", "{input}")])
    with pytest.raises(ConfigError, match=r"memory_key to one of \['chat_history', 'input'\]"):
        MemuMemory(service, ANA).wrap(prompt | ScriptedChatModel(["Okay"]))


@pytest.mark.parametrize("slot", [MessagesPlaceholder("history"), ("placeholder", "{history}")])
def test_a_placeholder_gets_messages_without_being_asked(service, slot):
    model = ScriptedChatModel(["Okay"])
    chain = MemuMemory(service, ANA).wrap(ChatPromptTemplate([slot, ("user", "{input}")]) | model)
    chain.invoke({"input": "I row"})
    chain.invoke({"input": "I sing"})
    assert said(model.calls[1]) == ["I row", "Okay", "I sing"]


def test_a_tool_loop_shows_and_stores_each_message_once(service):
    checking = calling("weather").model_copy(update={"content": "Checking."})
    model = ScriptedChatModel(["Hi", checking, "Sunny."])
    chat, thread = MemuMemory(service, ANA).wrap(model), [HumanMessage("Weather?")]
    chat.invoke("Hello")
    thread += [chat.invoke(thread), ToolMessage("sun", tool_call_id="1")]
    chat.invoke(thread)
    before = ["Hello", "Hi", "Weather?", "Checking."]
    assert said(model.calls[2]) == [*before, "sun"]
    assert texts(service.list_items(ANA)) == [*before, "Sunny."]


def test_a_thread_is_not_continued_by_one_with_a_numbered_name(service):
    memory = MemuMemory(service)
    memory.save_context({"input": "I row"}, {"output": "Good"}, run_as("ana", "ticket#1"))
    assert memory.load_memory_variables({}, run_as("ana", "ticket")) == {"history": ""}
