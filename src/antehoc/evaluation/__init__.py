"""How a model does on labelled images."""
