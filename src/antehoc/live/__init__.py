"""The review page with the model behind it."""
