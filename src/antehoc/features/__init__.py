"""From pixels to the patches of a backbone."""
