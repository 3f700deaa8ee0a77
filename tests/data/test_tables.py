import csv
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from antehoc.config import DataOptions
from antehoc.data import limits
from antehoc.data.dataset import Attributes
from antehoc.data.readers.sources import read_dataset
from antehoc.data.tables.attributes import align
from antehoc.errors import AntehocError

NAN = np.nan
CLEAN = "image,label,split\nimages/a.png,Rosé,train\nimages/b.png,007,val\nimages/c.png,NA,test\n"
EXPECTED = {"images/a.png": ("Rosé", "train"), "images/b.png": ("007", "val"), "images/c.png": ("NA", "test")}


@pytest.fixture
def table(tree):
    root = tree(*EXPECTED)

    def write(content, name="labels.csv"):
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return root / name

    return write


@pytest.fixture
def annotated(table):
    """The data set with one attribute column, given as a cell an image."""

    def read(cells, separator=";", title="x", **options):
        rows = [f'{name}{separator}"{cell}"' for name, cell in zip(EXPECTED, cells, strict=True)]
        path = table("\n".join([f"image{separator}{title}", *rows]), "attributes.csv")
        return read_dataset(table(CLEAN), path, DataOptions(**options))

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode("utf-8-sig"),
        "Labels, spring 2024\n\n" + CLEAN.replace("\n", ",,\n,,\n"),
        "sep=;\n" + CLEAN.replace(",", " ; "),
        CLEAN.replace("image,label,split", "File Name,Class,SET").replace("val", "Validation"),
        CLEAN.replace("images/", "images\\"),
        CLEAN.replace("images/", "C:\\Users\\Ann\\images\\").replace(".png", ".PNG"),
        CLEAN.replace("images/", "").replace(".png", ""),
        CLEAN + "image,label,split\nTotal: 3\n",
    ],
)
def test_tables_as_people_save_them(table, listed, content):
    path = table(content)
    assert listed(read_dataset(path)) == listed(read_dataset(path.parent)) == EXPECTED


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.text("aZ07,;\"'=<é猫ёß🌹|", min_size=1, max_size=8), st.sampled_from(",;\t|"))
def test_any_label_survives_any_separator(table, label, separator):
    path = table("")
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["image", "label"], ["images/a.png", label]])
    assert read_dataset(path).classes == (label,)


def test_workbooks_parquet_and_frames(table, listed, monkeypatch):
    path = table(CLEAN)
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    frame.to_parquet(path.with_suffix(".parquet"))
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in [["Flowers"], [], *(line.split(",") for line in CLEAN.splitlines())]:
        sheet.append([None, *row])
    book.save(path.with_suffix(".xlsx"))
    monkeypatch.chdir(path.parent)
    for source in (frame, frame.set_index("image"), path.with_suffix(".parquet"), path.with_suffix(".xlsx")):
        assert listed(read_dataset(source)) == EXPECTED


def test_hugging_face_shards(tmp_path, listed):
    described = json.dumps({"info": {"features": {"label": {"names": ["dog", "cat"]}}}})
    (tmp_path / "data").mkdir()
    for label, split in enumerate(("train", "test")):
        content = pa.table({"image": [{"bytes": b"abc", "path": f"{split}.png"}], "label": [label]})
        content = content.replace_schema_metadata({"huggingface": described})
        parquet.write_table(content, tmp_path / f"data/{split}-00000-of-00001.parquet")
    dataset = read_dataset(tmp_path)
    assert listed(dataset) == {"train.png": ("dog", "train"), "test.png": ("cat", "test")}
    assert dataset.pictures[0].source == b"abc"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("b.png", "gone.png"), "row 3: images/gone.png does not exist"),
        (CLEAN.replace("images/b.png", "other/b.png"), "row 3: other/b.png does not exist"),
        (CLEAN.replace("images/b.png", ""), "row 3: the image cell is empty"),
        (CLEAN.replace("val", "later"), "row 3: 'later' is not a split"),
        (CLEAN.replace("007", "a,b"), "row 3 has more cells"),
        (CLEAN.replace("007", '"007'), "row 3: a quote is never closed"),
        (CLEAN.replace("label", "kind"), "no label column.*--label-column"),
        (CLEAN.replace("split", "label"), "two columns named 'label'"),
        ("image\na.png\n", "two or more columns"),
        ("image,label\n", "no rows"),
    ],
)
def test_bad_tables_name_the_row_and_the_cause(table, content, message):
    with pytest.raises(AntehocError, match=message):
        read_dataset(table(content))


@pytest.mark.parametrize("name", ["labels.xlsx", "labels.parquet", "labels.pdf"])
def test_a_file_of_another_kind_is_named(table, name):
    with pytest.raises(AntehocError, match=name):
        read_dataset(table(CLEAN, name))


@pytest.mark.parametrize("limit", ["MAX_TABLE_ROWS", "MAX_TABLE_COLUMNS", "MAX_TABLE_CELLS"])
def test_table_limits(table, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(AntehocError, match="over the limit of 2"):
        read_dataset(table(CLEAN))


def test_an_oversized_file_is_refused_unread(table):
    path = table(CLEAN)
    with path.open("ab") as file:
        file.truncate(limits.MAX_TABLE_BYTES + 1)
    with pytest.raises(AntehocError, match="over the limit of 256 MiB"):
        read_dataset(path)


def test_columns_can_be_named(table):
    path = table("shot,kind,ward\nimages/a.png,x,1\nimages/b.png,y,2\nimages/c.png,y,1\n")
    dataset = read_dataset(path, options=DataOptions(label_column="Kind", group_column="ward"))
    assert (dataset.classes, dataset.groups.tolist()) == (("x", "y"), [0, 1, 0])
    with pytest.raises(AntehocError, match="Did you mean 'kind'"):
        read_dataset(path, options=DataOptions(label_column="kinds"))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Yes", "no", ""], [1, 0, NAN]),
        (["TRUE", "0.0", "n/a"], [1, 0, NAN]),
        (["0,25", "0,5", "1"], [0.25, 0.5, 1]),
        (["25%", "50 %", "?"], [0.25, 0.5, NAN]),
        (["-1", "1", "0"], [0, 1, 0.5]),
        (["1.000,5", "500,5", "1.500,5"], [0.5, 0, 1]),
        (["1,000.5", "500.5", "1,500.5"], [0.5, 0, 1]),
        (["10 mm", "20 mm", "30 mm"], [0, 0.5, 1]),
    ],
)
def test_answers_and_quantities(annotated, cells, expected):
    attributes = annotated(cells).attributes
    assert attributes.ids == ("x",)
    np.testing.assert_allclose(attributes.values[:, 0], expected)


def test_two_words_are_two_categories_and_a_blank_is_unknown(annotated):
    attributes = annotated(["small", "big", ""]).attributes
    assert (attributes.ids, attributes.concept_groups) == (("x=big", "x=small"), (0, 0))
    np.testing.assert_array_equal(attributes.values, [[0, 1], [1, 0], [NAN, NAN]])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "950", "2"], "row 2: '1,234'.*decimal comma or a thousands"),
        (["1.5", "2.5", "about 3"], "row 4: 'about 3'.*not a number"),
        (["1 mm", "2 cm", "3 mm"], "another unit"),
    ],
)
def test_ambiguous_numbers_are_not_guessed(annotated, cells, message):
    with pytest.raises(AntehocError, match=message):
        annotated(cells, ",")


def test_a_typo_among_answers_is_reported(annotated):
    assert "'yse'" in annotated(["yes", "no", "yse"]).notes[0].message


def test_ids_become_attributes_only_when_asked_for(photo):
    frame = pd.DataFrame({"image": [np.asarray(photo(n)) for n in range(10)], "label": [0, 1] * 5})
    frame = frame.assign(n=range(10), code=[f"s{n}" for n in range(10)], donorId=[4, 5] * 5, red=True)
    dataset = read_dataset(frame, frame)
    assert dataset.attributes.ids == ("red",)
    assert {note.subject for note in dataset.notes} == {"n", "code", "donorId"}
    assert read_dataset(frame, frame, DataOptions(attribute_columns="n")).attributes.ranges == {"n": (0, 9)}


@pytest.mark.parametrize(
    "content",
    [
        "tall,file,red\n0,c.png,yes\n1,a.png,\n",
        "image,red,tall\nD:\\data\\images\\a.png,,1\nD:\\data\\images\\c.png,1,0\n",
        "class,red,tall\nNA,1,0\nrosé,,1\n",
        "flower,red,tall\nNA,1,0\nRosé,,1\n",
    ],
)
def test_attributes_are_joined_by_name(table, content):
    dataset = read_dataset(table(CLEAN), table(content, "attributes.csv"))
    assert dataset.attributes.ids == ("red", "tall")
    np.testing.assert_array_equal(dataset.attributes.values, [[NAN, 1], [NAN, NAN], [1, 0]])
    assert "no row for 1 of the images" in dataset.notes[0].message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image,red\n1.png,1\n", "row 2: 1.png may be a/1.png or b/1.png"),
        ("image,red\na/1.png,1\na/1.png,0\n", "row 3 contradicts"),
        ("image,red\nz.png,1\n", "nothing in the column 'image'"),
        ("image,label\na/1.png,a\n", "no attribute columns"),
    ],
)
def test_joins_that_cannot_be_trusted_are_refused(tree, content, message):
    root = tree("a/1.png", "b/1.png")
    (root / "attributes.csv").write_text(content)
    with pytest.raises(AntehocError, match=message):
        read_dataset(root, root / "attributes.csv")


def test_alignment_restores_the_scale_and_categories_of_a_run(annotated):
    trained = annotated(["0", "20", "40"]).attributes
    later = align(annotated(["10", "20", "80"]).attributes, trained)
    np.testing.assert_allclose(later.values[:, 0], [0.25, 0.5, 1], atol=1e-6)
    trained = Attributes(("y", "x=small", "x=big"), (0, 1, 1), trained.values)
    later = align(annotated(["Big", "Big", ""]).attributes, trained)
    np.testing.assert_array_equal(later.values, [[NAN, 0, 1], [NAN, 0, 1], [NAN] * 3])
