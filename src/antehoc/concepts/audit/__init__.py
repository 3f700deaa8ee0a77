"""What is worth a look."""
