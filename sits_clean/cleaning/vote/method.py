"""The default method: each parcel is judged by classifiers that never saw it."""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from sits_clean.cleaning import result
from sits_clean.cleaning.parcels import Parcels
from sits_clean.cleaning.result import CleaningResult
from sits_clean.cleaning.vote import constants as c
from sits_clean.cleaning.vote.judgement import Judge, Judgement
from sits_clean.cleaning.vote.pixels import find_wrong_pixels


def vote(
    x: np.ndarray,
    parcels: Parcels,
    *,
    observed: np.ndarray | None,
    coordinates: np.ndarray | None,
    bands: np.ndarray,
    relabel: bool,
    seed: int,
    n_jobs: int | None,
) -> CleaningResult:
    """Judge every parcel, and every pixel within it."""
    rng, of_row = np.random.default_rng(seed), parcels.of_row
    pixel_score, pixel_class = np.zeros(len(x)), parcels.label[of_row]
    large = parcels.groups_per_class() >= c.FEWEST_TO_JUDGE
    # A threaded matrix product rounds differently for each thread count.
    with threadpool_limits(1, "blas"):
        if large.sum() > 1:
            pixel_score, pixel_class = find_wrong_pixels(x, bands, parcels, rng, n_jobs)
            pixel_score *= (large[parcels.label] & ~parcels.trusted & ~parcels.rejected)[of_row]
        wrong_pixel = pixel_score > 0.5
        places = None if coordinates is None else parcels.mean(coordinates)
        judged = Judge(parcels.mean(x, ~wrong_pixel), parcels, bands, n_jobs)(observed, places, rng)

    verdict, reason = _verdicts(judged, parcels, relabel)
    reason[(reason == result.NO_REASON) & (np.bincount(of_row, wrong_pixel) > 0)] = result.SOME_PIXELS
    keep = (verdict != result.REMOVED)[of_row] & ~wrong_pixel
    # Only a parcel that looks like another class, or is known to be one, has it suggested; else it comes second.
    moved = (reason == result.OTHER_CLASS) | parcels.rejected
    classes = np.column_stack([parcels.label, judged.rivals])
    chances = np.column_stack([judged.own_chance, judged.rival_chances])
    first = moved.astype(int)
    second = np.where(moved, np.where(chances[:, 2] > chances[:, 0], 2, 0), 1)
    noise_matrix = _noise_matrix(judged, parcels)
    return CleaningResult(
        keep=keep,
        score=np.maximum(judged.wrong[of_row], pixel_score),
        label=np.where((verdict == result.RELABELLED)[of_row] & keep, classes[of_row, 1], parcels.label[of_row]),
        suggested=np.where(wrong_pixel, pixel_class, classes[of_row, first[of_row]]),
        parcel_score=judged.wrong[of_row],
        verdict=result.VERDICTS[verdict[of_row]],
        reason=result.REASONS[reason[of_row]],
        suggested_probability=chances[of_row, first[of_row]],
        runner_up=classes[of_row, second[of_row]],
        runner_up_probability=chances[of_row, second[of_row]],
        predicted=judged.predicted[of_row],
        noise_matrix=noise_matrix,
        noise_rates=1 - np.diag(noise_matrix),
        unjudged=judged.unjudged,
        lookalikes=judged.lookalikes,
    )


def _noise_matrix(judged: Judgement, parcels: Parcels) -> np.ndarray:
    """``[declared, true]`` shares of each label's parcels. Decided parcels count as the analyst found them."""
    declared = np.where(parcels.declared < 0, parcels.label, parcels.declared)
    wrong = np.where(parcels.trusted, declared != parcels.label, np.maximum(judged.wrong, parcels.rejected))
    counts = judged.counts.copy()
    np.add.at(counts, (declared[parcels.trusted], parcels.label[parcels.trusted]), 1)
    np.fill_diagonal(counts, np.bincount(declared, 1 - wrong, parcels.n_classes))
    sizes = np.bincount(declared, minlength=parcels.n_classes)[:, None]
    return np.where(sizes > 0, counts / sizes.clip(1), np.eye(parcels.n_classes))


def _verdicts(judged: Judgement, parcels: Parcels, relabel: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each parcel's verdict and reason."""
    doubted = judged.wrong > c.UNSURE_FROM
    accused = (judged.wrong > c.REMOVED_FROM) & (judged.obstacle == result.NO_REASON)
    removed = accused & ~parcels.trusted | parcels.rejected
    least_suspect = np.zeros(len(parcels), bool)
    least_suspect[pd.Series(judged.wrong + parcels.rejected).groupby(parcels.label).idxmin()] = True
    last = least_suspect & (parcels.per_class(~removed) == 0)[parcels.label]
    clear = relabel & (judged.rival_chances[:, 0] > c.RELABELLED_FROM)
    accusation = np.where(judged.novel > judged.wrong / 2, result.NO_CLASS, result.OTHER_CLASS)
    cases, verdicts, reasons = zip(
        (parcels.rejected, result.REMOVED, result.NO_REASON),
        (parcels.trusted, result.KEPT, result.NO_REASON),
        (last, result.UNSURE, result.LAST_OF_CLASS),
        (judged.obstacle != result.NO_REASON, result.UNSURE, judged.obstacle),
        (removed & clear, result.RELABELLED, accusation),
        (removed, result.REMOVED, accusation),
        (doubted, result.UNSURE, accusation),
        strict=True,
    )
    return np.select(cases, verdicts, result.KEPT), np.select(cases, reasons, result.NO_REASON)
