"""What the QGIS style of the review layer needs to show each parcel's evidence."""

import json
from dataclasses import dataclass
from functools import partial

from sits_clean.export.charts import COLORS, Chart
from sits_clean.export.styles import templates
from sits_clean.review import sentences
from sits_clean.review.verdicts import DECIDED, RELABELLED

FIRST_COLUMNS = ("parcel_id", "original_label", "label", "suggested", "score", "verdict", "decision", "reason")
DRAWN_COLUMNS = ("profile", "observed")


def _literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def _expression(template: str, fields: dict[str, str]) -> str:
    """A sentence's template as a QGIS expression, which is NULL if it lacks a value."""
    parts = []
    for text, field, style in sentences.pieces(template):
        parts.append(_literal(text))
        value = fields.get(field or "")
        if style == "%":
            cases = f"WHEN {value} >= 0.995 THEN 'over 99%' WHEN {value} < 0.005 THEN 'under 1%'"
            parts.append(f"(CASE {cases} ELSE to_int(floor(100 * {value} + 0.5)) || '%' END)")
        elif field:
            parts.append(f"to_string({value})")
    return " || ".join(parts)


@dataclass(frozen=True)
class ReviewStyle:
    """``columns`` are those of the layer, of which the analyst's own follow ``decision``."""

    chart: Chart
    columns: list[str]
    probabilities: bool

    @property
    def editable(self) -> list[str]:
        return self.columns[self.columns.index("decision") :]

    @property
    def locked(self) -> list[str]:
        return ["fid", *self.columns[: self.columns.index("decision")]]

    @property
    def table_columns(self) -> dict[str, bool]:
        """The columns in the attribute table's order, and whether each is shown."""
        first = [name for name in FIRST_COLUMNS if name in self.columns]
        names = [*first, *self.editable, *self.columns, "fid"]
        return {name: name not in (*DRAWN_COLUMNS, "fid") for name in names}

    @property
    def order(self) -> str:
        """The expression by which the table falls: worst first, and then the parcels that are settled."""
        return f'"score" - if(strpos("reason", {_literal(DECIDED)}) = 1, 1e6, 0)'

    @property
    def fields(self) -> dict[str, str]:
        """An expression for each field of the sentences, and for the rival class."""
        declared = (
            'to_string(coalesce("original_label", "label"))'
            if "original_label" in self.columns
            else 'to_string("label")'
        )
        reason, strays = f"""replace(coalesce("reason", ''), {_literal(RELABELLED)}, '')""", _literal(sentences.STRAYS)
        # QGIS compares texts that look like numbers as numbers, so each gets a mark in front.
        return {name: f'"{name}"' for name in sentences.COLUMNS} | {
            "declared": declared,
            "corrected": f"""if('#' || "label" <> '#' || {declared}, "label", NULL)""",
            "rival": f"""to_string(if('#' || "suggested" <> '#' || {declared}, "suggested", "runner_up"))""",
            "cause": f"coalesce(regexp_replace({reason}, {strays}, ''), '')",
            "strays": f"array_first(regexp_matches({reason}, {strays}))",
            "dates": str(len(self.chart.x)),
        }

    @property
    def variables(self) -> dict[str, str]:
        """The layer's variables. Class names travel as JSON, so that none is ever read as part of an expression."""
        evidence = (
            templates()
            .get_template("evidence.expression")
            .render(
                chart=self.chart,
                colors=COLORS,
                words=sentences,
                follow_ups=sentences.follow_ups(self.probabilities),
                fields=self.fields,
                literal=_literal,
                expression=partial(_expression, fields=self.fields),
            )
        )
        return {
            "sits_clean_evidence": evidence,
            "sits_clean_frames": json.dumps(self.chart.frames),
            "sits_clean_classes": json.dumps(self.chart.class_texts()),
        }
