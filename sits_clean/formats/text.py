"""Text files as editors and spreadsheets save them."""

from pathlib import Path

import charset_normalizer

from sits_clean.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode(content: bytes) -> str | None:
    match = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=1.0).best()
    return None if match is None else str(match)


def read_text(path: Path, max_bytes: int) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, refused unread if it is over ``max_bytes``."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    if path.stat().st_size > max_bytes:
        raise InputError(
            f"{path}: larger than the {max_bytes / 1e6:g} MB that this kind of file may have. "
            "Check that it is the right file."
        )
    text = decode(path.read_bytes())
    if text is None:
        raise InputError(f"{path}: not a text file in a known encoding. Save it as UTF-8.")
    return text
