"""Reading the chats in a ZIP archive. Nothing is unpacked to disk, and media are never read."""

import io
import re
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError
from langchain_memu.sources.chat_apps import refuse_archive

_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)
_WHATSAPP = re.compile(r"(_chat|.*whatsapp.*)\.txt", re.IGNORECASE)
_ENCRYPTED_FLAG = 1


def is_archive(path: Path) -> bool:
    """Tell a ZIP archive by its first bytes. `read_bytes` reports a file that cannot be opened."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(4) in _SIGNATURES
    except (OSError, ValueError):
        return False


def chat_files(path: Path) -> Iterator[tuple[Path, bytes]]:
    """Yield the name and content of each file that holds the archive's chats."""
    try:
        with ZipFile(path) as archive:
            members = _chosen(path, archive.infolist())
            size, fix = sum(member.file_size for member in members), "Unpack it and split them."
            limits.enforce(f"bytes of chats in {path}", size, limits.FILE_BYTES, fix)
            for member in members:
                yield Path(f"{path}/{_base_name(member)}"), _content(path, archive, member)
    except (BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError) as error:
        raise InputError(
            f"{path} is a damaged or incomplete ZIP archive ({error}). Download it again."
        ) from error


def _chosen(path: Path, members: list[ZipInfo]) -> list[ZipInfo]:
    # macOS adds a "._" file of attributes for each real one.
    names = {m: name for m in members if (name := _base_name(m)) and not name.startswith("._")}
    exported = [member for member, name in names.items() if _CONVERSATIONS.fullmatch(name)]
    chats = [member for member, name in names.items() if _WHATSAPP.fullmatch(name)]
    if exported and chats:  # Either may be an attachment of the other.
        raise InputError(
            f"{path} holds both {names[exported[0]]} and a WhatsApp chat. Unpack it, and give the "
            "one to store."
        )
    if exported:
        return sorted(exported, key=lambda member: (len(member.filename), member.filename))
    if len(chats) == 1:
        return chats
    if chats:
        raise InputError(f"{path} holds {len(chats)} WhatsApp chats. Unpack it and give each one.")
    refuse_archive(path, names.values())
    raise InputError(
        f"{path} is a ZIP archive or an Office file, with no conversations.json from ChatGPT or "
        "Claude and no WhatsApp chat. If they are in an inner archive, give that one. Read "
        "anything else with a LangChain document loader and pass the Documents to memorize."
    )


def _base_name(member: ZipInfo) -> str:
    return member.filename.replace("\\", "/").rpartition("/")[2]


def _content(path: Path, archive: ZipFile, member: ZipInfo) -> bytes:
    if member.flag_bits & _ENCRYPTED_FLAG:
        raise InputError(f"{path} is encrypted. Unpack it with its password, and give the files.")
    # For other methods, zipfile puts no bound on what one block expands to.
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise InputError(f"{path} is not compressed with Deflate. Unpack it, and give the files.")
    # Read in blocks, a member ends at the size that it claims. If it lied, its checksum fails.
    with archive.open(member) as packed, io.BytesIO() as content:
        shutil.copyfileobj(packed, content)
        return content.getvalue()
