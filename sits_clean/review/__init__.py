"""Verdicts on parcels, and the analyst's decisions about them."""
