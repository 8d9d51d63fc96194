"""Training a classifier, and storing it with all that is needed to apply it."""
