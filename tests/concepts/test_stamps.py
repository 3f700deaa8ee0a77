import base64
import io
import random

import numpy as np
from PIL import Image

from antehoc.concepts.audit.stamps import sameness
from antehoc.concepts.audit.suspects import STAMP
from antehoc.concepts.concept import Example
from antehoc.demo.creatures import stamp


def example(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return Example("", "", 1.0, (0.5, 0.5), base64.b64encode(file.getvalue()).decode(), "", "")


def test_a_badge_is_a_stamp_and_a_weave_is_none():
    rng = random.Random(0)
    badges = [stamp(Image.new("L", (192, 192), 60 + 30 * shade), random.Random(1)) for shade in range(5)]
    places = (np.indices((96, 96)) + rng.randrange(9) for _ in range(5))
    weaves = [Image.fromarray((128 + 80 * np.sin(y / 2) * np.sin(x / 2)).astype(np.uint8)) for y, x in places]
    assert sameness(list(map(example, weaves))) < STAMP <= sameness(list(map(example, badges)))
