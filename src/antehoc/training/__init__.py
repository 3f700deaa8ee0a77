"""Objectives, the training loop and part discovery."""
