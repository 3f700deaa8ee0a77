"""A planted stamp on drawn creatures."""
