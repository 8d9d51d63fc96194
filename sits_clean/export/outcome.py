"""A run's outcome in sentences, for the terminal and the report."""

from collections.abc import Mapping
from typing import Any

from sits_clean.accuracy.assessment import Assessment
from sits_clean.accuracy.holdout import HeldOutAccuracy
from sits_clean.errors import listed
from sits_clean.export.record import MapCounts, ReviewCounts, RunRecord
from sits_clean.samples.cleaning import NoiseEstimates


def percent(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.1f}%"


def with_interval(figures: Mapping[str, Any], name: str = "overall_accuracy") -> str:
    bounds = figures[f"{name}_interval"]
    return percent(figures[name]) + (
        f" (95% interval {100 * bounds[0]:.0f} to {100 * bounds[1]:.0f})" if bounds else ""
    )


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


def _accuracy(accuracy: HeldOutAccuracy, unit: str) -> str:
    return (
        f"On held-out {unit}, {with_interval(accuracy['cleaned'])} of the pixels get their declared label; "
        f"without cleaning, {percent(accuracy['uncleaned']['overall_accuracy'])}. "
        "Declared labels are themselves noisy, so this is agreement with the register, not with the ground."
    )


def _reading(record: RunRecord) -> str:
    imagery, counts = record["imagery"], record["counts"]
    dates, count, unit = imagery["dates"], len(imagery["missing_share"]), counts["unit"]
    images = f"{count} dates from {dates[0]} to {dates[-1]}" if dates else f"{count} undated images"
    text = (
        f"Read {images} ({imagery['width']:,} × {imagery['height']:,} pixels) and {counts['parcels']['read']:,} {unit}."
    )
    unused = "; ".join(f"{count:,} ({reason})" for reason, count in counts["unused_parcels"].items())
    return text + (f" Unused {unit}: {unused}." if unused else "")


def lookalike_sentence(cleaning: NoiseEstimates) -> str:
    sets = "; ".join(listed(members, 6) for members in cleaning["lookalike_classes"][:10])
    more = f"; and {len(cleaning['lookalike_classes']) - 10} more sets" * (len(cleaning["lookalike_classes"]) > 10)
    return sets and f"The imagery cannot tell these classes apart, so they were judged together: {sets}{more}."


def _cleaning(record: RunRecord) -> str:
    counts, unjudged = record["counts"], record["cleaning"]["unjudged_classes"]
    # Classes that are unjudged for looking alike have a sentence of their own.
    small = [
        label for label in unjudged if not any(label in alike for alike in record["cleaning"]["lookalike_classes"])
    ]
    parcels, samples = counts["parcels"], counts["samples"]
    text = (
        f"Cleaning ({record['settings']['method']}) removed {parcels['removed']:,} of "
        f"{parcels['read'] - parcels['unused']:,} {counts['unit']} "
        f"and {samples['removed']:,} of {samples['drawn']:,} samples."
    )
    if parcels["unsure"]:
        text += f" Unsure, and kept: {parcels['unsure']:,}."
    if counts["relabelled_parcels"]:
        text += f" Relabelled: {counts['relabelled_parcels']:,}."
    return text + (f" Too few {counts['unit']} to judge, so kept: {listed(small)}." if small else "")


def _expectation(record: RunRecord) -> str:
    if not record["expected_wrong"]:
        return ""
    *first, (count, wrong) = ((int(count), wrong) for count, wrong in record["expected_wrong"].items())
    unit = "undecided " * bool(record["review"]["applied"]) + record["counts"]["unit"]
    among = [f"{some:,.0f} among the first {many:,}" for many, some in first]
    everywhere = f"{wrong:,.0f} among all {count:,} {unit}"
    return f"Wrong labels to expect, going from the worst score down: {', '.join([*among, everywhere])}."


def assessment_sentence(assessment: Assessment) -> str:
    """Points lead with the estimate that is weighted by area, since a stratified sample favours small classes."""
    if areas := assessment["areas"]:
        overall, margin = percent(areas["overall_accuracy"]), percent(areas["overall_accuracy_margin"])
        return f"Area-adjusted overall accuracy {overall} ± {margin} (95%), from {areas['points']:,} trusted points."
    kappa, parcels = assessment["kappa"], assessment["parcels"]
    return f"Overall accuracy {with_interval(assessment)}, kappa {kappa}, on {parcels:,} trusted parcels."


def map_sentence(counts: MapCounts) -> str:
    areas = sorted(((size, label) for label, size in counts["hectares"].items() if size), reverse=True)
    text = f"Mapped {counts['mapped_pixels']:,} pixels in {len(areas)} {'class' if len(areas) == 1 else 'classes'}"
    text += f": {listed((f'{label} ({size:,.{int(size < 100)}f} ha)' for size, label in areas), 6)}." if areas else "."
    if counts["seasons"]:
        text += f" That is the last of the seasons {listed(counts['seasons'], 30)}, each of which has a map of its own."
    if counts["unmapped_pixels"]:
        text += f" {counts['unmapped_pixels']:,} pixels are left empty."
    if counts["unlike_training_share"] is not None:
        text += f" {percent(counts['unlike_training_share'])} are unlike every training profile and have confidence 0."
    return text


def outcome(record: RunRecord) -> list[str]:
    """What was read, removed, measured and mapped."""
    parts = [_reading(record), _cleaning(record), _expectation(record), lookalike_sentence(record["cleaning"])]
    parts.append(_review(record["review"]))
    if record["accuracy"]:
        parts.append(_accuracy(record["accuracy"], record["counts"]["unit"]))
    elif record["map"] and record["settings"]["accuracy"]:
        parts.append(
            "Accuracy cannot be measured: most classes have one parcel, which cannot be both held out and learnt from."
        )
    if validation := record["validation"]:
        parts.append(" ".join([assessment_sentence(validation), *validation["notes"]]))
    if record["map"]:
        parts.append(map_sentence(record["map"]))
    return [part for part in parts if part]
