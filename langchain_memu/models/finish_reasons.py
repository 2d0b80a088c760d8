"""Telling whether a model finished its reply, in whichever words its provider reports that."""

from langchain_core.messages import AIMessage

CUT_OFF = "its reply was cut off at max_tokens or the context window, so raise that limit"
CONTENT_REFUSED = "its provider refused the content"

_REASON_KEYS = (
    "finish_reason",
    "normalized_finish_reason",
    "stop_reason",
    "stopReason",
    "done_reason",
    "status",
)
_CUT_OFF_REASONS = {
    "length",
    "model_length",
    "max_tokens",
    "model_context_window_exceeded",
    "incomplete",
}
_REFUSED_REASONS = {
    "content_filter",
    "content_filtered",
    "guardrail_intervened",
    "refusal",
    "safety",
    "prohibited_content",
    "blocklist",
    "spii",
    "recitation",
}


def why_unfinished(message: object) -> str | None:
    """Return why `message` is not a whole reply, or `None` if it is one."""
    if not isinstance(message, AIMessage):
        return None
    metadata = message.response_metadata
    reasons = {str(metadata.get(key)).lower() for key in _REASON_KEYS}
    reasons.add(str((metadata.get("incomplete_details") or {}).get("reason")))
    is_blocked = (metadata.get("prompt_feedback") or {}).get("block_reason")
    if reasons & _REFUSED_REASONS or is_blocked or message.additional_kwargs.get("refusal"):
        return CONTENT_REFUSED
    if reasons & _CUT_OFF_REASONS or (not message.text.strip() and _has_reasoned(message)):
        return CUT_OFF
    return None


def _has_reasoned(message: AIMessage) -> bool:
    details = message.usage_metadata.get("output_token_details") if message.usage_metadata else None
    return bool(details and details.get("reasoning")) or any(
        block["type"] == "reasoning" for block in message.content_blocks
    )
