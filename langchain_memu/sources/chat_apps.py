"""Recognising the exports that a LangChain chat loader reads, so that an error can name it."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from langchain_memu.domain.errors import InputError


def _use(export: str, loader: str) -> str:
    return (
        f"is from {export}. Read it with {loader} from langchain_community.chat_loaders, "
        "and pass loader.lazy_load() to memorize."
    )


_SLACK = _use("a Slack export", "SlackChatLoader, which takes the whole zip,")
_TELEGRAM = _use("a Telegram export", "TelegramChatLoader")
_TELEGRAM_ACCOUNT = _use(
    "a Telegram export of a whole account, so export a single chat instead", "TelegramChatLoader"
)
_MESSENGER = _use(
    "a Facebook Messenger or Instagram export",
    "SingleFileFacebookMessengerChatLoader, or once unpacked FolderFacebookMessengerChatLoader,",
)
_IMESSAGE = _use("iMessage", "IMessageChatLoader")
_DISCORD = (
    "is from a Discord export. Read it with a chat loader, such as the DiscordChatLoader recipe "
    "in LangChain's documentation, and pass its ChatSessions to memorize."
)

_BY_KEYS = [
    ({"ts", "text"}, _SLACK),
    ({"ts", "type"}, _SLACK),
    ({"id", "creator", "purpose"}, _SLACK),
    ({"id", "team_id", "profile"}, _SLACK),
    ({"type", "date", "text", "from"}, _TELEGRAM),
    ({"type", "date", "text", "actor"}, _TELEGRAM),
    ({"type", "date_unixtime"}, _TELEGRAM),
    ({"about", "chats"}, _TELEGRAM_ACCOUNT),
    ({"sender_name", "timestamp_ms"}, _MESSENGER),
    ({"author", "timestamp", "content"}, _DISCORD),
    ({"ID", "Timestamp", "Contents"}, _DISCORD),
]
_BY_FILE_NAME = [
    (r"channels\.json|\d{4}-\d\d-\d\d\.json", _SLACK),
    (r"result\.json|messages\d*\.html", _TELEGRAM),
    (r"message_\d+\.json", _MESSENGER),
    (r"messages\.(json|csv)", _DISCORD),
]


def refuse_entry(entry: object, place: str) -> None:
    """Raise `InputError` if a JSON value is from a chat app's export."""
    if isinstance(entry, Mapping) and "role" not in entry:
        for keys, advice in _BY_KEYS:
            if keys <= entry.keys():
                raise InputError(f"{place} {advice}")


def refuse_archive(path: Path, file_names: Iterable[str]) -> None:
    """Raise `InputError` if the files in an archive are those of a chat app's export."""
    names = list(file_names)
    for pattern, advice in _BY_FILE_NAME:
        if any(re.fullmatch(pattern, name) for name in names):
            raise InputError(f"{path} {advice}")


def refuse_file(path: Path, data: bytes) -> None:
    """Raise `InputError` for Telegram's HTML and for iMessage's database."""
    if data.startswith(b"SQLite format 3") and b"chat_message_join" in data:
        raise InputError(f"{path} {_IMESSAGE}")
    if path.suffix.lower() == ".html" and b'class="message default' in data:
        raise InputError(f"{path} {_TELEGRAM}")
