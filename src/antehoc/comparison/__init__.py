"""Methods side by side, on the same splits, with two controls."""
