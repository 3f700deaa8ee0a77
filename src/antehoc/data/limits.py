"""The most that antehoc reads. Each is checked before the work that it would make expensive."""

MAX_PIXELS = 250_000_000  # an image; the largest phone photos have 200 million
MAX_IMAGE_BYTES = 2 * 2**30
MAX_CLASSES = 25_000  # ImageNet-21k has 21,841
MAX_TABLE_BYTES = 256 * 2**20  # a text table, or a workbook once unpacked
MAX_PARQUET_BYTES = 8 * 2**30  # unpacked; more, because the images may be inside
MAX_TABLE_ROWS = 5_000_000
MAX_TABLE_COLUMNS = 5_000
MAX_TABLE_CELLS = 50_000_000
MAX_CATEGORIES = 100  # values of one categorical attribute
