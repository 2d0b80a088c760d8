"""Replies in the shapes that providers document, for `openai_server`'s script."""

KEY = "sk-very-secret"
GOOD = '{"needs_retrieval": true, "rewritten_query": "my hive"}'


def completion(text=GOOD, reason="stop", reasoning_tokens=0, **message):
    message = {"role": "assistant", "content": text, **message}
    usage = {"prompt_tokens": 40, "completion_tokens": 2, "total_tokens": 42}
    usage["completion_tokens_details"] = {"reasoning_tokens": reasoning_tokens}
    choice = {"index": 0, "finish_reason": reason, "message": message}
    return 200, {"id": "1", "model": "m", "choices": [choice], "usage": usage}


def incomplete_response(text, reason):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"type": "message", "id": "m", "role": "assistant", "content": content}
    return 200, {
        "id": "resp_1",
        "object": "response",
        "model": "m",
        "status": "incomplete",
        "incomplete_details": {"reason": reason},
        "output": [message | {"status": "incomplete"}],
        "usage": {"input_tokens": 40, "output_tokens": 2, "total_tokens": 42},
    }


def anthropic(text=GOOD, reason="end_turn"):
    return 200, {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [{"type": "text", "text": text}],
        "stop_reason": reason,
        "usage": {"input_tokens": 40, "output_tokens": 2},
    }


def ollama(text=GOOD, reason="stop"):
    return 200, {
        "model": "m",
        "message": {"role": "assistant", "content": text},
        "done": True,
        "done_reason": reason,
        "prompt_eval_count": 40,
        "eval_count": 2,
    }


def error(status, message, /, **fields):
    return status, {"error": {"message": message, **fields}}
