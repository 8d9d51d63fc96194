"""The default cleaning method."""
