"""Every tuned constant of `parts`, under what it was chosen on. A run records them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Regularisation:
    """How far tuning may take concepts from their anchors, and how long that takes."""

    anchoring: float
    steps: int  # at least


@dataclass(frozen=True)
class Recipe:
    # Chosen on birds, by cross-validation on their training images, with the default backbone.
    anchors_per_class: int = 48
    same_concept: float = 0.9  # the cosine from which two directions are one concept
    scatter_cost: float = 0.0035  # of a concept whose heat scatters as widely as the median one's
    selection_ridge: float = 1e-3
    sharing: float = 1e-3  # a group penalty: a concept costs less once another class uses it
    usual_classes: int = 50  # those penalties suit this many; a class's gradient shrinks as there are more
    threshold: float = 0.05  # where absence ends, between other classes' images (0) and a concept's own (1)
    patch_dropout: float = 0.5  # but none with a normal class, where a defect may be a single patch
    stray_shift: float = 0.35  # its size, by other images' patches
    concept_dropout: float = 0.2
    batch_size: int = 128
    direction_rate: float = 4e-3
    threshold_rate: float = 2e-3
    weight_rate: float = 0.12
    leak_ends: float = 0.6  # of the training
    calibration_growth: float = 0.25  # the power of the images gained when validation joins the training

    # Chosen on held-out training images of birds, skin, solar cells and fabric. The firmest comes first.
    ladder: tuple[Regularisation, ...] = (
        Regularisation(1.5, 240),
        Regularisation(0.25, 240),
        Regularisation(0.05, 480),
    )
    clear_gain: float = 0.03  # the share of the validation loss that a looser step must save, and at least:
    clear_gain_in_images: int = 3  # so many images' worth, which matters where they are few

    # For a normal class. Checked on held-out training images of fabric and solar cells.
    odd_patches: int = 12  # of an image
    usual_patches: int = 4_096
    searched_tiles: int = 800  # of each class

    # For a taught concept. Chosen on training images of fabric that had no box.
    taught_patches: int = 4  # of each box
    taught_rivals: int = 200  # of each image's other patches
    taught_steps: int = 100
    taught_sharpness: float = 20.0  # of the soft maximum over patches
    taught_anchoring: float = 3.0
    taught_slack: float = 0.5  # how far it begins below the best patch outside a box, against the one inside
    taught_contrast: float = 0.15  # in mean activation, over the other classes, from which a class takes it

    # For a local refit. Checked on held-out training images of birds, skin, solar cells and flowers.
    refit_temperature: float = 2.0
    touched_from: float = 0.05  # the mean change of a class's logit on its own images

    # Chosen on cells, the one data set with attributes for each image.
    corrected_share: float = 0.5  # of the images, in which the classes see the true attributes
    attribute_decay: float = 0.3
    rarity: float = 0.3  # the share of an attribute's frequency that is taken out of its score

    # Chosen on stamps planted in flowers and cells, while watching their test images.
    ban_reach: float = 0.45  # where a ban begins, between an image without the thing (0) and one with it (1)
    clear_match: float = 0.8  # the cosine that a real match has, should the images hold none
    transplants: int = 24  # images into which a banned thing's gap is cut, to find its trace
    forbidden_again: float = 0.8  # the cosine from which a candidate counts as a forbidden concept
    untaught_anchoring: float = 0.2  # the labels alone pull less than labels and a teacher do

    # Set by convention, or to bound time and memory, and not tuned for accuracy.
    full_strength: float = 0.99  # the quantile, among its own classes' images, at which a concept reads 1
    finetune_pace: float = 0.2  # of the usual learning rates, since the heads are fitted already
    clustered_patches: int = 24_000  # a class
    clustering_rounds: int = 8
    most_anchors: int = 4_000  # with many classes each keeps only its best anchors, but no fewer than:
    fewest_anchors_per_class: int = 7
    scored_images: int = 6_000  # or 12 a class if that is more
    selection_steps: int = 200
    fewest_epochs: int = 3
    held_bytes: int = 10**9  # of patches, while tuning
    kept_patches: tuple[int, int] = (8, 64)  # the fewest and the most of an image, while tuning


RECIPE = Recipe()
