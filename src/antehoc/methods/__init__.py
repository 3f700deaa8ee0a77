"""The kinds of concept model."""
