"""A run's outcome in sentences, for the terminal and the report."""

from collections.abc import Mapping
from typing import Any

from sits_clean.accuracy.assessment import Assessment
from sits_clean.accuracy.holdout import HeldOutAccuracy
from sits_clean.errors import listed
from sits_clean.export.record import MapCounts, ReviewCounts, RunRecord


def percent(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.1f}%"


def with_interval(figures: Mapping[str, Any], name: str = "overall_accuracy") -> str:
    bounds = figures[f"{name}_interval"]
    return percent(figures[name]) + (
        f" (95% interval {100 * bounds[0]:.0f} to {100 * bounds[1]:.0f})" if bounds else ""
    )


def _reading(record: RunRecord) -> str:
    imagery, parcels = record["imagery"], record["counts"]["parcels"]
    dates, count = imagery["dates"], len(imagery["missing_share"])
    images = f"{count} dates from {dates[0]} to {dates[-1]}" if dates else f"{count} undated images"
    text = f"Read {images} ({imagery['width']:,} × {imagery['height']:,} pixels) and {parcels['read']:,} parcels."
    unused = "; ".join(f"{count:,} ({reason})" for reason, count in record["counts"]["unused_parcels"].items())
    return text + (f" Unused parcels: {unused}." if unused else "")


def _cleaning(record: RunRecord) -> str:
    counts = record["counts"]
    parcels, samples, unjudged = counts["parcels"], counts["samples"], record["cleaning"]["unjudged_classes"]
    text = (
        f"Cleaning ({record['settings']['method']}) removed {parcels['removed']:,} of "
        f"{parcels['read'] - parcels['unused']:,} parcels and {samples['removed']:,} of {samples['drawn']:,} samples."
    )
    if parcels["unsure"]:
        text += f" Unsure, and kept: {parcels['unsure']:,}."
    if counts["relabelled_parcels"]:
        text += f" Relabelled: {counts['relabelled_parcels']:,}."
    return text + (f" Too few parcels to judge, so kept: {listed(unjudged)}." if unjudged else "")


def _review(review: ReviewCounts) -> str:
    parts = [f"Decisions applied: {review['applied']:,}."] if review["applied"] else []
    if review["matched_by_shape"]:
        parts.append(f"Found by shape and label, under another id: {review['matched_by_shape']:,}.")
    if review["made_during_the_run"]:
        parts.append(f"Decisions made during this run, saved for the next: {review['made_during_the_run']:,}.")
    if aside := review["set_aside"]:
        cases = listed((f"{case['parcel_id']} ({case['why']})" for case in aside), 5)
        parts.append(f"Decisions not applied, but kept in review.gpkg: {cases}.")
    return " ".join(parts)


def _accuracy(accuracy: HeldOutAccuracy) -> str:
    return (
        f"On held-out parcels, {with_interval(accuracy['cleaned'])} of the pixels get their declared label; "
        f"without cleaning, {percent(accuracy['uncleaned']['overall_accuracy'])}. "
        "Declared labels are themselves noisy, so this is agreement with the register, not with the ground."
    )


def _validation(validation: Assessment) -> str:
    text = f"Against {validation['parcels']:,} trusted parcels, the map is {with_interval(validation)} right."
    return " ".join([text, *validation["notes"]])


def map_sentence(counts: MapCounts) -> str:
    text = f"Mapped {counts['mapped_pixels']:,} pixels in {len(counts['pixels'])} classes"
    text += f"; {counts['unmapped_pixels']:,} are left empty." if counts["unmapped_pixels"] else "."
    if counts["unlike_training_share"] is not None:
        text += f" {percent(counts['unlike_training_share'])} are unlike every training profile and have confidence 0."
    return text


def outcome(record: RunRecord) -> list[str]:
    """What was read, removed, measured and mapped."""
    parts = [
        _reading(record),
        _cleaning(record),
        _review(record["review"]),
        _accuracy(record["accuracy"]) if record["accuracy"] else "",
        _validation(record["validation"]) if record["validation"] else "",
        map_sentence(record["map"]),
    ]
    return [part for part in parts if part]
