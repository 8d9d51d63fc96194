"""A verdict in words. The report and the plots fill in these templates here, and QGIS does so in an expression.

A field is a parcel's column, or one of ``declared``, ``corrected`` (its present label, if that is another),
``cause`` and ``strays`` (the two parts of its reason), and ``dates``. A template that lacks a value is left out.
"""

from functools import cache
from string import Formatter

import pandas as pd

from sits_clean.review.verdicts import DECIDED, RELABELLED

FINDINGS = {
    "": "Declared as {declared}, and its profile gives no reason to doubt that.",
    "looks like another class": "Declared as {declared}, but its profile looks like {suggested}.",
    "unlike every class": "Declared as {declared}, but its profile is unlike that of every class.",
    "unlike the rest of its class": "Declared as {declared}, but its profile is unlike the rest of that class.",
    "class too small to judge": "Declared as {declared}, a class that is too small to judge.",
    "among the last of its class": "Declared as {declared}, and kept only so that this class does not vanish.",
    "some pixels look like another class": "Declared as {declared}, but some of its pixels look like another class.",
    "no other class can be told from it": "Declared as {declared}, which the imagery cannot tell from any other class.",
    "too few clear dates": "Declared as {declared}, but seen on too few dates to judge.",
    "labels too mixed to judge": "Declared as {declared}, but the labels of profiles like this are too mixed to judge.",
    "fits its own class almost as well": "Declared as {declared}, which it fits almost as well as another class.",
    DECIDED: "Declared as {declared}, and settled by the analyst's decision.",
}
OTHER_FINDING = "Declared as {declared}: {cause}."
UNUSED = "Not judged: {cause}."
PROBABILITY = "The probability that the declared label is wrong is {score:%}."
RANK = "Its score is {score:f}; higher is worse."
DETAILS = (
    "It now has the label {corrected}.",
    "The probabilities are {suggested_probability:%} for {suggested} and {runner_up_probability:%} for {runner_up}.",
    "It was observed on {clear_dates} of {dates} dates.",
    "Part of it was left out ({strays}).",
)
STRAYS = "(?:^|; )([a-z ]+: [0-9]+ of [0-9]+ samples removed)$"  # the end of a reason, about single samples
COLUMNS = ("score", "suggested", "suggested_probability", "runner_up", "runner_up_probability", "clear_dates")


@cache
def pieces(template: str) -> list[tuple[str, str | None, str | None]]:
    """Each stretch of plain text, with the field that follows it and that field's format."""
    return [(text, field, style) for text, field, style, _ in Formatter().parse(template)]


def follow_ups(probabilities: bool) -> list[str]:
    """The templates that follow the finding, for scores that are probabilities or only rank."""
    return [DETAILS[0], PROBABILITY if probabilities else RANK, *DETAILS[1:]]


def _percent(share: float) -> str:
    return "over 99%" if share >= 0.995 else "under 1%" if share < 0.005 else f"{int(100 * share + 0.5)}%"


def _filled(template: str, facts: pd.DataFrame) -> pd.Series:
    filled = pd.Series("", facts.index, "string")
    for text, field, style in pieces(template):
        filled += text
        if field:
            written = {"%": _percent, "f": lambda value: f"{value:.12g}"}.get(style or "")
            filled += (facts[field].map(written, na_action="ignore") if written else facts[field]).astype("string")
    return filled


def sentences(parcels: pd.DataFrame, dates: int, probabilities: bool) -> pd.Series:
    """Each parcel's verdict in words. Of its columns, only ``label`` is needed."""
    facts = pd.DataFrame(parcels).reindex(columns=["label", "original_label", "verdict", "reason", *COLUMNS])
    facts = facts.convert_dtypes()  # whole numbers come as floats from a column with blanks
    label, reason = facts["label"].astype("string"), facts["reason"].astype("string").str.removeprefix(RELABELLED)
    declared = facts["original_label"].astype("string").fillna(label)
    facts = facts.assign(
        declared=declared,
        corrected=label.where(label.ne(declared).fillna(False)),
        cause=reason.str.replace(STRAYS, "", regex=True),
        strays=reason.str.extract(STRAYS)[0],
        dates=dates,
    )
    finding = "Declared as " + declared + "."
    unused = facts["verdict"].astype("string").eq("unused").fillna(False)
    for cause, rows in facts[~unused].groupby("cause"):
        finding[rows.index] = _filled(FINDINGS.get(cause, OTHER_FINDING), rows)
    for template in follow_ups(probabilities):
        finding += (" " + _filled(template, facts)).fillna("")
    return finding.mask(unused, _filled(UNUSED, facts))
