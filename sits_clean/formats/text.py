"""Text files as editors and spreadsheets save them."""

import codecs
from pathlib import Path

import charset_normalizer

from sits_clean.errors import InputError

UNICODE = ["utf-8", "utf-16"]


def require_file(path: Path, max_bytes: float = float("inf"), source: object = None) -> None:
    """Refuse a file that is missing or over ``max_bytes``, without reading it."""
    if not path.exists():
        raise InputError(f"{source or path}: no such file. Check the path.")
    if path.stat().st_size > max_bytes:
        raise InputError(
            f"{source or path}: larger than the {max_bytes / 1e6:g} MB that this kind of file may have. "
            "Check that it is the right file."
        )


def encoding_name(encoding: str) -> str:
    try:
        "".encode(encoding)
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise InputError(f"'{encoding[:40]}' is no known encoding. Give one such as cp1250, cp1251 or gbk.") from None


def decode(content: bytes, source: object, encoding: str | None = None) -> tuple[str, str]:
    """Some bytes as text, and their encoding: UTF-8, UTF-16, or else ``encoding``, by default Windows-1252."""
    candidates = [*UNICODE, encoding_name(encoding or "cp1252")]
    # Any that decodes the bytes is a match. The library's own ranking can put Windows-1252 before valid UTF-8.
    matches = charset_normalizer.from_bytes(content, cp_isolation=candidates, threshold=100.0)
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise InputError(f"{source} is not text in {', '.join(candidates)}. Save it as UTF-8, or give `encoding`.")
    return str(match).removeprefix("\ufeff"), encoding_name(match.encoding)


def encoding_notes(source: object, found: str, given: str | None) -> list[str]:
    if given or found in UNICODE:
        return []
    return [
        f"{source} does not state its encoding, and was read as {found}. "
        'If names look wrong, give the right one, such as `encoding="cp1251"`.'
    ]


def read_text(path: Path, max_bytes: int) -> str:
    """The text of a file, with plain line ends."""
    require_file(path, max_bytes)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file.")
    return decode(path.read_bytes(), path)[0].replace("\r\n", "\n").replace("\r", "\n")
