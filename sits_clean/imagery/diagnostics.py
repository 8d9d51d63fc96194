"""What was noticed while the imagery was being understood."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from sits_clean.errors import InputError, listed


class Diagnostics:
    """Notes and problems. A sentence has ``{}`` where its culprits go, and is said once for them all."""

    def __init__(self) -> None:
        self._notes: dict[str, list[object]] = defaultdict(list)
        self._problems: dict[str, list[object]] = defaultdict(list)

    def note(self, sentence: str, *culprits: object) -> None:
        """Record something that the user should know."""
        self._notes[sentence] += culprits

    def problem(self, sentence: str, *culprits: object) -> None:
        """Record something that stops the imagery from being read."""
        self._problems[sentence] += culprits

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Record an ``InputError`` and carry on."""
        try:
            yield
        except InputError as error:
            self.problem(str(error))

    @property
    def notes(self) -> list[str]:
        """The notes, as sentences."""
        return _sentences(self._notes)

    @property
    def problems(self) -> list[str]:
        """The problems, as messages."""
        return _sentences(self._problems)

    def raise_problems(self) -> None:
        """Raise the first few problems as one error, if there are any."""
        if problems := self.problems:
            rest = [f"There are {len(problems) - 3} more; sits-clean inspect lists all."] if problems[3:] else []
            raise InputError("\n".join(problems[:3] + rest))


def _sentences(found: dict[str, list[object]]) -> list[str]:
    return [
        sentence.replace("{}", listed(dict.fromkeys(map(str, culprits)), 3), 1) if culprits else sentence
        for sentence, culprits in found.items()
    ]
