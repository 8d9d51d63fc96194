"""Text files as editors and spreadsheets save them."""

from pathlib import Path

import charset_normalizer

from sits_clean.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def require_file(path: Path, max_bytes: float = float("inf")) -> None:
    """Refuse a file that is missing or over ``max_bytes``, without reading it."""
    if not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    if path.stat().st_size > max_bytes:
        raise InputError(
            f"{path}: larger than the {max_bytes / 1e6:g} MB that this kind of file may have. "
            "Check that it is the right file."
        )


def find_encoding(content: bytes, source: object) -> str:
    match = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=1.0).best()
    if match is None:
        raise InputError(f"{source}: not text in a known encoding. Save it as UTF-8.")
    return match.encoding


def read_text(path: Path, max_bytes: int) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, with plain line ends."""
    require_file(path, max_bytes)
    return path.read_text(find_encoding(path.read_bytes(), path)).removeprefix("\ufeff")
