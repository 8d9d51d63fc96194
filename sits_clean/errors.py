"""The one exception that bad input raises."""

from collections.abc import Iterable


class InputError(ValueError):
    """A fault in the user's files or settings.

    The message names the culprit, the finding and the remedy; the command prints it without a traceback.
    A setting is named as its keyword in backticks, such as `mask_rule`, which the command shows as its flag.
    """


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, cutting a long list short."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest
