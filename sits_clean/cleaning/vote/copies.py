"""Finding parcels that are not independent witnesses: near copies, and like neighbours on the ground.

Points from one field, or pieces of one polygon, share their errors. They are left out of the models together, as
in block cross-validation (Roberts et al., 2017), so that they cannot vouch for each other.
"""

import numpy as np
from scipy.spatial import KDTree

from sits_clean.cleaning.vote import constants as c
from sits_clean.cleaning.vote.features import parts, squared_distances


def nearest(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's ``count`` nearest others, nearest first, and their distances."""
    index, distance = np.empty((len(points), count), int), np.empty((len(points), count))
    for rows in parts(np.arange(len(points)), len(points)):
        squares = squared_distances(points[rows], points)
        squares[np.arange(len(rows)), rows] = np.inf
        near = np.argpartition(squares, count - 1)[:, :count]
        index[rows] = np.take_along_axis(near, np.take_along_axis(squares, near, 1).argsort(kind="stable"), 1)
        distance[rows] = np.sqrt(np.take_along_axis(squares, index[rows], 1))
    return index, distance


def copy_links(points: np.ndarray, labels: np.ndarray, places: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """``(links, 2)`` pairs of dependent parcels with one label, the closest first, and which of them are copies.

    A pair's distance is measured against that of each end's reference neighbours, which lie beyond any one field.
    Near copies are the pairs so close that their labels differ far less often than those of the reference
    neighbours do. If many parcels have such a copy, the table is made of clumps, and looser pairs count too.
    Like parcels are also linked when one is among the other's nearest ``places``.
    """
    rank = min(max(c.REFERENCE_RANK, int(c.REFERENCE_SHARE * len(points))), len(points) - 1)
    near, distance = nearest(points.astype(np.float32), rank)
    differ, reach = labels[near] != labels[:, None], distance[:, -1] + 1e-9
    relative = distance / np.sqrt(reach[:, None] * reach[near])
    closest = relative[:, : c.COPY_NEIGHBOURS]
    one, column = np.unravel_index(np.argsort(closest, axis=None, kind="stable"), closest.shape)
    expected, found = differ[:, rank // 2 :].mean(axis=1)[one].cumsum(), differ[one, column].cumsum()

    def count(disagreement: float) -> int:
        surplus = disagreement * expected - found
        return int(surplus.argmax()) + 1 if surplus.max() > 1 else 0

    links = count(c.COPY_DISAGREEMENT)
    if len(np.unique(one[:links])) > c.CLUMPED_SHARE * len(points):
        links = count(c.CLUMP_DISAGREEMENT)
    copied = np.zeros(near.shape, bool)
    copied[one[:links], column[:links]] = True
    linked = copied.copy()
    if places is not None and np.isfinite(places).all():
        radius = KDTree(places).query(places, [min(c.COPY_NEIGHBOURS, rank) + 1])[0]
        linked |= np.linalg.norm(places[near] - places[:, None], axis=2) <= np.minimum(radius + 1e-3, c.GROUND_METRES)
    one, column = np.nonzero(linked & ~differ)
    order = np.argsort(relative[one, column], kind="stable")
    return np.column_stack([one, near[one, column]])[order], copied[one, column][order]


def join_groups(groups: np.ndarray, labels: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Each parcel's group after single linkage, which stops before a group holds too much of its class."""
    names, groups = np.unique(groups, return_inverse=True)
    parent, size = list(range(len(names))), np.bincount(groups).tolist()
    limits = c.LARGEST_CLUMP * np.bincount(labels)[labels[links[:, 0]]]

    def root(group: int) -> int:
        while parent[group] != group:
            group = parent[group]
        return group

    for pair, limit in zip(groups[links].tolist(), limits.tolist(), strict=True):
        small, large = sorted(map(root, pair), key=size.__getitem__)
        if small != large and size[small] + size[large] <= limit:
            parent[small] = large
            size[large] += size[small]
    return names[[root(group) for group in groups.tolist()]]


def independent_groups(
    points: np.ndarray, labels: np.ndarray, groups: np.ndarray, training: np.ndarray, places: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each parcel's group, widened to hold those that it depends on, and the weight of each ``training`` parcel.

    Near copies repeat one observation, so their weights add up to 1.
    """
    links, copied = copy_links(points[training], labels[training], None if places is None else places[training])
    renamed = np.arange(groups.max() + 1)
    renamed[groups[training]] = join_groups(groups[training], labels[training], links)
    if len(links):
        # Any other parcel is left out together with the training parcel that is likeliest to be its copy.
        outside = np.flatnonzero(~np.isin(groups, groups[training]))
        for label in np.intersect1d(labels[outside], labels[training]):
            known = training[labels[training] == label]
            for rows in parts(outside[labels[outside] == label], len(known)):
                twins = known[squared_distances(points[rows], points[known]).argmin(axis=1)]
                renamed[groups[rows]] = renamed[groups[twins]]
    clumps = join_groups(np.arange(len(training)), labels[training], links[copied])
    return renamed[groups], 1 / np.bincount(clumps)[clumps]
