from datetime import UTC, datetime

NOW = datetime(2025, 6, 15, 12, tzinfo=UTC)


def reviewed(
    manager, query, quality=0.9, *, user="ana", agent=None, at=None, scope=None, **verdict
):
    """Adds a pair and reviews it."""
    memory_id = manager.add_conversation_sync(query, f"On {query}", user, agent, at, scope=scope)
    manager.review_sync(memory_id, user, quality, scope=scope, **verdict)
    return memory_id


def ask(manager, query="refund", user="ana", *arguments, **options):
    return manager.get_smart_filtered_memories_sync(query, user, *arguments, **options)


def ids(results):
    return [result["memory_id"] for result in results]
