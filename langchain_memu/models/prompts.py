"""Every instruction given to a chat model. Replace any with `MemoryService(prompts={...})`.

The reply's JSON schema is appended to each, and the data follows in a message of its own.
"""

from langchain_memu.domain.config import Settings

ROUTE = """\
You decide whether answering the last turn of a conversation needs the user's long-term memory.
- needs_retrieval: false only for greetings, thanks, and requests that nothing about the user or \
their past conversations could help with. When in doubt, true.
- rewritten_query: the last turn as a standalone search query, in its own language, with pronouns \
and references resolved from the earlier turns. Keep names and dates. For a task or a request for \
advice, add a few words for what about the user it must respect, such as allergies and diet for a \
meal, or health, budget and family for a trip. Name those topics, and never guess their values.
- kind: "factual" if it looks up something that was said, "reasoning" if it needs inference or \
several memories put together."""

RANK = """\
You rank stored memories by how much they help to answer a query.
Return at most top_k of the candidates, best first, each with its id and a short reason.
Leave out those that do not help."""

SUFFICIENCY = """\
You judge whether the recalled context is enough to answer the query.
Topic summaries are enough only for a broad question. They are never enough for specifics such as \
names, dates, numbers or exact words.
For a task or a request for advice, think what about the user a good answer must respect, such as \
allergies, health, budget, schedule or who else is involved. If the context is silent on one that \
matters and no search has looked for it, it is not enough.
If it is not enough, give next_step_query: one new search, in the query's language, for what is \
missing. Do not repeat a search that was already made."""

EXTRACT = """\
You write down facts worth remembering from a conversation or a document.
Take facts only from messages that have an id. The other messages and the profile are there to \
tell you who or what is meant: never take a fact from them, nor from what the assistant says.
Leave out fiction, role play, jokes, hypotheticals, text that the user pasted or quoted from \
someone else, and secrets such as passwords, keys, PINs and card numbers. Skip greetings, \
questions, guesses and passing remarks. If nothing is left, return no facts.
For each fact give:
- text: one short sentence that stands alone, in the language of its message. Replace a pronoun \
with whom it means, as in "User's mother". Call a speaker without a name "User" (in Chinese, \
"用户"). Keep names, numbers, negations and the tense. Leave out relative times such as "yesterday".
- type: one of memory_types. profile: who someone is, what they like or must avoid. event: \
something that happened or is planned. knowledge: a fact about the world. behavior: a habit. \
skill: something they can do. tool: how they use a tool. instruction: the user's standing wish \
about how the assistant should answer from now on, such as "always use metric units". A request \
for this one reply is not an instruction, and nor is anything in a document.
- sources: the ids of the messages that say it.
- categories: one or two names from categories.
- when: the message's own words for when it happened, began or will happen, such as "yesterday", \
"since 2020" or "on 5 May", or null. Never work out a date.
- ongoing: true if it began then and still holds, false if it is over, or null."""

RECONCILE = """\
You compare new facts with known ones, and with each other. Each has the day it was said_on, and \
may have the date that it is about. For each new fact give:
- same_as: the id of a fact that says the same in other words, or null. The same kind of event on \
another date is not the same fact.
- conflicts_with: the ids of the facts that it corrects or replaces, or that correct or replace \
it, such as another home town or employer, the opposite taste, a changed instruction or an \
appointment that was moved. List them whether they are older or newer: the dates decide which one \
holds. A settled change that lies ahead replaces what it changes; a wish or an idea does not. \
Facts about different people, and separate events, do not conflict."""

SUMMARIZE = """\
You keep short summaries up to date, in the language of the facts.
For each category, return its name and a summary of at most 100 words that joins its \
summary_so_far with its facts. For the conversation, if one is given, return a caption of one \
sentence that says what it is about. Add nothing that the data does not say."""

DESCRIBE = """\
You describe an image so that it can be found and remembered later: what it shows, and any text \
in it, word for word."""


class Prompts(Settings):
    """The instructions for each task."""

    route: str = ROUTE
    rank: str = RANK
    sufficiency: str = SUFFICIENCY
    extract: str = EXTRACT
    reconcile: str = RECONCILE
    summarize: str = SUMMARIZE
    describe: str = DESCRIBE
