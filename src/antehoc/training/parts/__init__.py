"""Finding part concepts in frozen patch features, and fitting a sparse classifier on them."""
