"""The pictures for notebooks and files, each as PNG bytes."""

from antehoc.analysis.figure_concepts import draw_cooccurrence, draw_top_images
from antehoc.analysis.figure_explanation import draw_explanation

__all__ = ["draw_cooccurrence", "draw_explanation", "draw_top_images"]
