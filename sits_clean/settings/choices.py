"""The methods and classifiers that a setting can name."""

PROXIMITIES = ("binary", "nb-edges", "max-ancestor")
DETECTORS = ("knn", "lof", "iforest", "enn", "allknn")
METHODS = ("vote", *PROXIMITIES, *DETECTORS, "none")
SMOOTHINGS = ("edge-aware", "none")
CLASSIFIERS = ("forest", "tree", "bagging", "boosting", "decorate", "subspace")
