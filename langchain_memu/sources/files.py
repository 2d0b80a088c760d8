"""Reading a local file as text, in the encodings that people's tools save.

A general detector such as charset-normalizer is not used, because it returns its best guess: it
reads a short "It’s fine" in Windows-1252 as Chinese, and Korean as GB18030. Stored memory would be
silently wrong, so text in doubt is refused.
"""

import codecs
import re
from pathlib import Path

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError

# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_BYTE_ORDER_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
]
_UTF16 = ("utf-16-le", "utf-16-be")
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f\x80-\x9f]")
_NON_ASCII_RUN = re.compile(r"[^\x00-\x7f]+")
_WESTERN_PUNCTUATION = frozenset("‘’“”–—…•€£°«»\xa0")


def read_bytes(path: Path) -> bytes:
    """Return a file's content, if it is a regular file within the size limit."""
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file. Give the path of a file on this machine.")
        limits.enforce(f"bytes in {path}", path.stat().st_size, limits.FILE_BYTES, "Split it.")
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(f"Could not read {path}: {error}.") from error


def read_text(path: Path) -> str:
    """Return a file's text, with `\\n` line ends. An encoding in doubt is an error."""
    return decode_text(read_bytes(path), path)


def decode_text(data: bytes, path: Path) -> str:
    """`read_text`, for a file that has been read already."""
    marked = next((name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark)), None)
    encoding = marked or _unmarked_utf16(data) or "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if marked or (legacy := _legacy_text(data)) is None:
            line = data[: error.start].decode(encoding, "replace").count("\n") + 1
            raise InputError(
                f"{path}, line {line}: the text is not UTF-8, UTF-16, GB18030 or Windows-1252. "
                "Save the file as UTF-8."
            ) from None
        text = legacy
    # In a short text, even one control byte points to UTF-16 that could not be told.
    start = text[:4096]
    if len(_NOT_TEXT.findall(start)) > (4 + len(start) // 100 if len(start) > 100 else 0):
        raise InputError(f"{path} holds binary data, or text in an unknown encoding. Use UTF-8.")
    # Joined files have a byte-order mark before each part, and DOS tools end a file with Ctrl-Z.
    return re.sub("\r+\n|\r", "\n", text).replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a")


def _unmarked_utf16(data: bytes) -> str | None:
    """Notice UTF-16 that has no mark, by its Chinese or the zero byte in each ASCII character."""
    if len(data) % 2:
        return None
    start = data[:4096]
    # Chinese has few zero bytes, and those of 一 and the wide space are on the other side.
    if 0 in start or (len(start) >= 8 and not _is_utf8_text(data)):
        texts = {name: start.decode(name, "replace") for name in _UTF16}
        # A few Western letters can pair up as traditional characters by chance.
        traditional = 0 in start or len(start) >= 24
        scores = {
            name: (_usual_share(text, traditional), sum(map(str.isascii, text)))
            for name, text in texts.items()
        }
        if scores[best := max(_UTF16, key=scores.__getitem__)][0] >= 0.85:
            return best
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) < max(2, len(start) // 40):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _is_utf8_text(data: bytes) -> bool:
    try:
        return not _NOT_TEXT.search(data.decode()[:4096])
    except UnicodeDecodeError:
        return False


def _usual_share(text: str, traditional: bool) -> float:
    """Return how much of a text is ASCII or everyday Chinese."""
    return sum(
        character.isascii()
        or _is_usual(character.encode("gb2312", "ignore") or b"??")
        or (traditional and b"\xa4\x40" <= character.encode("big5", "ignore") <= b"\xc6\x7e")
        for character in _NOT_TEXT.sub("", text)
    ) / len(text)


def _is_usual(code: bytes) -> bool:
    """Whether a GB code is punctuation, a pinyin vowel or one of the 3,755 commonest characters."""
    return code[1] >= 0xA1 and (code[0] in (0xA1, 0xA3, 0xA8) or 0xB0 <= code[0] <= 0xD7)


def _legacy_text(data: bytes) -> str | None:
    """Decode as GB18030 or Windows-1252, if the result is plausibly Chinese or Western text.

    Nearly any bytes decode as both, so success proves nothing.
    """
    lenient = data.decode("utf-8", "replace")
    broken = lenient.count("\ufffd")
    valid = sum(map(len, _NON_ASCII_RUN.findall(lenient))) - broken
    # More valid UTF-8 than an encoding gives by chance means a damaged or mixed UTF-8 file.
    for encoding, is_plausible, chance in (
        ("gb18030", _is_chinese, 2 * broken),
        ("cp1252", _is_western, broken // 50),
    ):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if valid <= chance and is_plausible(text):
            return text
    return None


def _is_chinese(text: str) -> bool:
    runs = _NON_ASCII_RUN.findall(text)
    encoded = [character.encode("gb18030") for run in runs for character in run]
    # Four bytes are what only GB18030 can write.
    usual = sum(len(code) == 4 or _is_usual(code) for code in encoded)
    # Korean also decodes to common characters, but has spaces between its words.
    spaced = len(re.findall(r"[\u4e00-\u9fff] [\u4e00-\u9fff]", text))
    return usual >= 0.85 * len(encoded) and spaced <= 0.15 * len(encoded)


def _is_western(text: str) -> bool:
    runs = _NON_ASCII_RUN.findall(text)
    # Accented letters come singly or in pairs. Other scripts would make long runs.
    return all(len(set(run) - _WESTERN_PUNCTUATION) <= 2 for run in runs) and (
        sum(map(len, runs)) <= 0.2 * len(text) + 2
    )
