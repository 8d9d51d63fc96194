"""Words in file names and band descriptions."""

import re
from functools import lru_cache

from sits_clean.formats.dates import MONTHS


@lru_cache(maxsize=512)
def _word_pattern(words: str) -> re.Pattern[str]:
    options = []
    for word in words.split("|"):
        parts = re.findall(r"[^\W\d_]+|[0-9]+", word)
        if parts:
            body = r"[\W_]?".join(f"0*{part.lstrip('0') or 0}" if part.isdigit() else part for part in parts)
            before = "(?<![0-9])" if parts[0].isdigit() else "(?<![a-z])"
            after = "(?![a-z0-9])" if parts[-1].isdigit() else "(?![a-z])"
            options.append(before + body + after)
    return re.compile("|".join(options) or "(?!)", re.IGNORECASE)


def has_word(text: str, words: str) -> bool:
    """Whether ``text`` has one of the ``|``-separated words: ``B8`` is in ``x_b08``, not in ``B8A``."""
    return _word_pattern(words).search(text) is not None


def tokens(text: str) -> set[str]:
    """The runs of letters and of digits in a name."""
    return set(re.findall(r"[^\W\d_]+|[0-9]+", text.lower()))


def natural_order(text: str) -> list[tuple[int, str]]:
    """A sort key that puts 2 before 10 and March before April."""
    return [
        (int(part), "") if part.isascii() and part.isdigit() else (MONTHS[part], "") if part in MONTHS else (-1, part)
        for part in re.findall(r"[^\W\d_]+|[0-9]{1,30}", text.lower())
    ]


def feature_word(band: str) -> str:
    """A band's name as it appears in feature names."""
    word = re.sub("[^a-z0-9]", "", band.lower())
    return word if word[:1].isalpha() else f"band{word}"
