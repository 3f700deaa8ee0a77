"""Whether new images are still like those that a model has learned."""
