"""The self-contained review page."""
