"""Ways to damage the vector index of a closed store, and embedders for `repair` to import."""

import random
import shutil

from langchain_memu.testing import HashingEmbeddings

EMBEDDINGS, OTHER_EMBEDDINGS = HashingEmbeddings(32), HashingEmbeddings(16)
ID_MAP = "index_metadata.pickle"
FILES = [ID_MAP, "header.bin", "data_level0.bin", "length.bin", "link_lists.bin"]
EDITS = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "garbage": lambda content: random.Random(0).randbytes(len(content)),
    "zeroed": lambda content: bytes(len(content)),
}


def index_folder(path):
    (header,) = path.rglob("header.bin")
    return header.parent


def damage(folder, name=ID_MAP, how="empty"):
    if name == "folder":
        shutil.rmtree(folder)
    elif how == "deleted":
        (folder / name).unlink()
    else:
        (folder / name).write_bytes(EDITS[how]((folder / name).read_bytes()))


def files(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}
