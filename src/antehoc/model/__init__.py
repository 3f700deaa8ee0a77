"""The network that every method fills with its heads."""
