"""Models to hold the methods against, as changes to a training's settings."""

from dataclasses import replace

from antehoc.config import MethodName, Settings

MIRRORED: MethodName = "parts"  # the method whose concepts the random control replaces


def black_box(settings: Settings) -> Settings:
    """The same training with nothing but the reference head's classification loss."""
    return replace(
        settings,
        method="sarkar",
        normal=None,
        concepts=1,
        rotation=False,
        reconstruction_weight=0,
        fidelity_weight=0,
    )


def random_concepts(settings: Settings, count: int) -> Settings:
    """Directions that cannot move need no search for the best anchoring."""
    return replace(settings, method=MIRRORED, concepts=None, random_concepts=count, anchoring=0.0)
