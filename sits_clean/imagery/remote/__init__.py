"""Imagery that lies on servers, and the catalogues that list it."""
