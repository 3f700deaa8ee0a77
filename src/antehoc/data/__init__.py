"""Sources, images, splits, caches and augmentation."""
