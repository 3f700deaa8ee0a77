import base64
import io
import shutil
import subprocess
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Concept, Example
from antehoc.concepts.plots import draw_cooccurrence, draw_top_images
from antehoc.explanation.explanation import Explanation
from antehoc.explanation.plot import draw_explanation
from antehoc.plotting import fonts

pytestmark = pytest.mark.filterwarnings("error")

PHOTO, CROP, CONTEXT = (0, 255, 0), (255, 0, 255), (0, 255, 255)
AWKWARD = "$\\bad{_$ 背 🦜 \udcff\n" + "very long " * 40 + "end"


def encoded(colour, size):
    file = io.BytesIO()
    Image.new("RGB", size, colour).save(file, "JPEG")
    return base64.b64encode(file.getvalue()).decode()


EXAMPLE = Example("a.png", "cat", 1.0, (0.5, 0.5), encoded(CROP, (96, 96)), encoded(CONTEXT, (128, 64)), "")


def make_explanation(weights, **changes):
    count = len(weights)
    maps = np.zeros((count, 4, 4))
    maps[:, 1, 3] = 1
    explanation = Explanation(
        image="cat.png",
        pixels=np.full((32, 32, 3), PHOTO, np.uint8),
        original_size=(400, 200),
        classes=("cat", "dog"),
        known_concepts=Concepts(Concept(f"c{index}", examples=(EXAMPLE,)) for index in range(count)),
        activations=np.full(count, 0.5),
        maps=maps,
        weights=np.array([weights, [0.0] * count]),
        biases=np.array([0.25, -9]),
    )
    return replace(explanation, **changes)


def coloured(png, colour):
    """The x and y of every pixel of this colour."""
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), dtype=np.int16)
    return np.argwhere((np.abs(pixels - colour) < 8).all(-1))[:, ::-1]


@pytest.fixture
def texts(monkeypatch):
    """The text of the latest figure, each line with its extent, which must lie on the page."""
    found = []
    print_png = FigureCanvasAgg.print_png

    def record(canvas, file, **options):
        print_png(canvas, file, **options)
        found[:] = [(text.get_text(), text.get_window_extent()) for text in canvas.figure.texts]
        assert all(canvas.figure.bbox.count_contains(box.corners()) == 4 for _, box in found)

    monkeypatch.setattr(FigureCanvasAgg, "print_png", record)
    return found


def words(texts):
    return [text for text, _ in texts]


def test_the_printed_terms_add_up_and_keep_strong_evidence_against(texts):
    explanation = make_explanation([8, 6, 4, 2, 1, 0.5, -7])
    draw_explanation(explanation)
    *terms, total = [float(text.replace("−", "-")) for text in words(texts) if text[0] in "+−"]
    assert terms == [4, 3, 2, 1, -3.5, 0.75, 0.25]
    assert sum(terms) == total == explanation.logit
    assert {"cat", "100.0%", "2 others", "bias"} <= set(words(texts))


def test_the_image_keeps_its_proportions_and_peaks_are_marked_in_place(texts):
    photo = coloured(png := draw_explanation(make_explanation([2])), PHOTO)
    corner, extent = photo.min(0), np.ptp(photo, axis=0)
    assert extent[0] / extent[1] == pytest.approx(2, abs=0.02)
    peak = corner + extent * (7 / 8, 3 / 8)
    assert np.linalg.norm(photo - peak, axis=1).min() > 5
    assert len(coloured(png, CROP))


def test_numbers_on_one_peak_do_not_hide_each_other(texts):
    draw_explanation(make_explanation([5, 4, 3, 2, 1]))
    numbers = [box for text, box in texts if text.isdigit()]
    assert len(numbers) == 10
    assert all(box.count_overlaps(numbers) == 1 for box in numbers)


def test_an_absent_concept_is_not_marked_on_the_image(texts):
    draw_explanation(make_explanation([2, 1]).intervene({"c1": 0}))
    assert (words(texts).count("1"), words(texts).count("2")) == (2, 1)


def test_the_caveat_and_the_rival_are_stated(texts):
    explanation = make_explanation([2], reference_logits=np.array([0.0, 1.0])).versus("cat")
    draw_explanation(explanation)
    assert explanation.caveat in " ".join(words(texts))
    assert "73.1% · rather than cat" in words(texts)


@pytest.mark.parametrize("size", [(5000, 3), (3, 5000)])
def test_a_sliver_of_an_image_without_any_evidence_is_drawn(texts, size):
    draw_explanation(make_explanation([0], original_size=size, biases=np.zeros(2)))
    assert words(texts).count("+0.00") == 2


def test_awkward_names_stay_short_plain_text(texts):
    concepts = Concepts([Concept("c0", name=AWKWARD, cooccurrence={0: 1.0})])
    classes = (AWKWARD, AWKWARD + "2")
    explanation = make_explanation([1], known_concepts=concepts, classes=classes, image=AWKWARD)
    for draw in (
        lambda: draw_explanation(explanation.versus(classes[1])),
        lambda: draw_top_images(concepts),
        lambda: draw_cooccurrence(concepts, classes),
    ):
        draw()
        assert any(text.startswith("$\\bad{_$") for text in words(texts))
        assert any("…" in text for text in words(texts))


def draw_each(name):
    concepts = Concepts([Concept("c0", name=name, examples=(EXAMPLE,), cooccurrence={0: 1.0})])
    yield draw_explanation(make_explanation([1], known_concepts=concepts))
    yield draw_top_images(concepts)
    yield draw_cooccurrence(concepts, ["cat", "dog"])


@pytest.mark.parametrize(
    "name",
    [
        "pale belly with fine dark streaks down to the flanks",
        "has_upperparts_colour=iridescent_green_and_blue",
    ],
)
def test_a_long_concept_name_is_wrapped_whole(texts, name):
    for _ in draw_each(name):
        assert name.replace(" ", "") in "".join(words(texts)).replace(" ", "")
        parts = [box for text, box in texts if len(text) > 5 and text in name]
        assert all(box.count_overlaps([other for _, other in texts]) == 1 for box in parts)


def test_any_installed_font_lends_its_letters(texts):
    if not (shutil.which("fc-list") and subprocess.check_output(["fc-list", ":lang=ja"])):
        pytest.skip("no Japanese font is installed")
    for _ in draw_each("良品 red きず"):
        assert any("良品 red きず" in text for text in words(texts))


def test_letters_that_no_font_has_are_reported_once(texts, caplog):
    fonts._advise_once.cache_clear()
    for _ in draw_each("a\U000effff"):
        assert any("a□" in text for text in words(texts))
    assert caplog.text.count("fonts-noto-cjk") == 1


@pytest.mark.parametrize(("whole", "shown", "hidden"), [(False, CROP, CONTEXT), (True, CONTEXT, CROP)])
def test_top_images_are_undistorted_crops_or_whole_images(whole, shown, hidden):
    png = draw_top_images(Concepts([Concept("c0", examples=(EXAMPLE,)), Concept("c1")]), whole)
    width, height = np.ptp(coloured(png, shown), axis=0)
    assert width / height == pytest.approx(2 if whole else 1, abs=0.05)
    assert not len(coloured(png, hidden))


def test_top_images_say_how_many_concepts_are_left_out(texts):
    draw_top_images(Concepts(Concept(f"c{index}") for index in range(75)))
    assert {"c59", "and 15 more of 75 concepts"} <= set(words(texts))
    assert "c60" not in words(texts)


def test_each_share_stands_by_its_concept_and_class(texts):
    concepts = [Concept("bark", cooccurrence={1: 0.9}), Concept("purr", cooccurrence={0: 0.7, 1: 0.2})]
    draw_cooccurrence(Concepts(concepts), ["cat", "dog"])
    boxes = dict(texts)
    for share, concept, label in [("90", "bark", "dog"), ("70", "purr", "cat"), ("20", "purr", "dog")]:
        assert boxes[share].overlaps(boxes[concept].expanded(100, 1))
        assert boxes[share].overlaps(boxes[label].expanded(1, 100))
    assert not any("Showing" in text for text in boxes)


def test_a_thousand_classes_become_a_stated_subset_each_with_its_own_concept(texts):
    concepts = Concepts(Concept(f"c{index}", cooccurrence={index: 0.8}) for index in range(1000))
    draw_cooccurrence(concepts, [f"class {index}" for index in range(1000)])
    shown = [text.split()[1] for text in words(texts) if text.startswith("class ")]
    assert f"Showing {len(shown)} of 1,000 classes" in " ".join(words(texts))
    assert {f"c{index}" for index in shown} <= set(words(texts))


def test_no_concepts_is_said_in_words(texts):
    for draw in (lambda: draw_top_images(Concepts()), lambda: draw_cooccurrence(Concepts(), ["cat", "dog"])):
        draw()
        assert "This model has no concepts." in words(texts)


def test_a_users_style_neither_changes_a_figure_nor_is_changed():
    concepts = Concepts([Concept("c0", examples=(EXAMPLE,), cooccurrence={0: 1.0})])
    plain = draw_cooccurrence(concepts, ["cat", "dog"])
    style = {"figure.facecolor": "black", "text.color": "red", "text.usetex": True, "font.family": ["serif"]}
    with matplotlib.rc_context(style):
        assert draw_cooccurrence(concepts, ["cat", "dog"]) == plain
        assert {key: matplotlib.rcParams[key] for key in style} == style


def test_figures_need_no_pyplot():
    imports = "import sys, antehoc.explanation.plot, antehoc.concepts.plots"
    subprocess.run(
        [sys.executable, "-c", f"{imports}; assert 'matplotlib.pyplot' not in sys.modules"], check=True
    )
