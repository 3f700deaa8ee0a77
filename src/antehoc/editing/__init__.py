"""Bans, forbidden pairs and names."""
