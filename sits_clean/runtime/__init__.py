"""Threads, progress, compilation and atomic writes."""
