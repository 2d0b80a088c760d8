"""The `demo` command: the main job, on a small made-up conversation."""

import warnings

import click

from langchain_memu.cli.common import say, say_results

_CONVERSATIONS = {
    "2025-03-02T09:00": [
        ("user", "Morning! I just moved to Lisbon for a job as a bridge engineer."),
        ("assistant", "Congratulations! How are you settling in?"),
        ("user", "Slowly. Eating out is tricky because I'm allergic to shellfish."),
        ("assistant", "That is hard in a seafood city. What do you like to cook at home?"),
        ("user", "Mushroom risotto, mostly. It is my favourite dish."),
    ],
    "2025-04-19T18:30": [
        ("user", "We adopted a greyhound from the shelter yesterday!"),
        ("assistant", "Lovely news. What is the dog's name?"),
        ("user", "Biscuit. She sleeps eighteen hours a day."),
        ("assistant", "A true greyhound. Will she come on your runs?"),
        ("user", "Only the short ones. I'm training for the Porto marathon in November."),
        ("user", "对了，我妹妹在成都开了一家书店。"),
    ],
}
_QUESTIONS = ["Which foods am I allergic to?", "What is my dog called?", "我妹妹在哪里？"]


@click.command()
@click.option("--path", type=click.Path(file_okay=False), help="Keep the store in this directory.")
def demo(path: str | None) -> None:
    """Store a sample conversation and ask questions about it. No key is needed."""
    from langchain_memu.service import MemoryService

    # The sample has Chinese in it on purpose, to show that keywords find it.
    warnings.filterwarnings("ignore", "This text is mostly not English")
    user, stranger = {"user_id": "demo"}, {"user_id": "stranger"}
    with MemoryService(path) as service:
        for at, messages in _CONVERSATIONS.items():
            service.memorize_sync(messages, user=user, at=at)
        layers = (service.list_resources, service.list_items, service.list_categories)
        say(
            "Stored {} conversations: {} items in {} categories.".format(
                *(len(f(user)) for f in layers)
            )
        )
        for question in _QUESTIONS:
            context = service.retrieve_sync(question, user, item={"top_k": 2})
            milliseconds = sum(stage["milliseconds"] for stage in context["trace"])
            say(f"\n{question}  ({milliseconds:.0f} ms)")
            say_results(context["items"])
        say(f"\nAnother user asks: {_QUESTIONS[0]}")
        say_results(service.retrieve_sync(_QUESTIONS[0], stranger)["items"])
