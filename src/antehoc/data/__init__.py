"""From what users keep to checked, labelled images in splits."""
