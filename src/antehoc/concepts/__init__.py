"""What a model's concepts are, and what they show."""
