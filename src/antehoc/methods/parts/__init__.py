"""Concepts that are directions among patches."""
