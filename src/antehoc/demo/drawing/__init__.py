"""How a creature is drawn."""
