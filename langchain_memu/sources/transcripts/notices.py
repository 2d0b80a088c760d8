"""Knowing what chat apps write by themselves. Other notices are skipped with a warning."""

import re

ENCRYPTION = re.compile(
    r"Messages (?:and calls|to this \w+ and calls|to this group|you send to this).{0,40}end-to-end"
    r"|Nachrichten und Anrufe sind Ende-zu-Ende|Los mensajes y las llamadas están cifrados"
    r"|Les messages et les appels sont chiffrés|As mensagens e .{0,20}criptografia"
    r"|I messaggi e le chiamate sono crittografati|(?:消息和通话|訊息[和與及]通話).{0,12}端[到對]端"
)
_EVENT = re.compile(
    r"(?!I |We )[^:]{1,60} (?:(?:added|removed) (?:you|[^a-z].*)|left|joined|was added|were added"
    r"|(?:has )?(?:joined|left) (?:the|this|using) (?:chat|group|meeting|room|channel).*"
    r"|created (?:this |the )?group.*|pinned a message|is a contact|turned o\w+ disappearing .*"
    r"|(?:changed|deleted) (?:the|this|their) (?:group|subject|phone|settings).*)\.?"
    r"|[^:]{1,60} (?:hat|hast) (?:den Betreff|den Gruppennamen|die Gruppe\w*) .*"
    r"|Your security code with .*|You['’]re now an admin|Missed \w+ call.*|(?:Voice|Video) call.*"
    r"|.{1,40}(?:撤回了一条消息|加入了群聊|已退出|创建了群组.*)"
)


def is_known_notice(text: str) -> bool:
    """Whether it tells of encryption, a call, or a change to the group."""
    return bool(ENCRYPTION.match(text) or _EVENT.fullmatch(text))
