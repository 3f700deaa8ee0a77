"""Image classifiers that show their evidence and can be corrected."""
