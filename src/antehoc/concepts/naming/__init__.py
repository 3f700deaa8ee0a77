"""Suggested names for concepts."""
