"""Labels are read from where users keep them, and nothing is dropped or taken in silently."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from antehoc.config import DataOptions
from antehoc.data.readers.sources import read_dataset, read_for_run
from antehoc.errors import AntehocError

SORTED = ("cat/1.png", "cat/2.png", "dog/3.png", "dog/4.png")


@pytest.fixture
def folder(tree):
    """Write photos and text files, and return their folder."""

    def write(images, files):
        root = tree(*images)
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return root

    return write


def said(dataset):
    return " ".join(note.message for note in dataset.notes)


def labels(dataset):
    return [dataset.classes[label] for label in dataset.labels]


def jsonl(**rows):
    return "".join(json.dumps({"file_name": f"{name}.png", "label": rows[name]}) + "\n" for name in rows)


@pytest.mark.parametrize(
    "files",
    [
        {"train/metadata.jsonl": jsonl(a="x", b="y"), "test/metadata.jsonl": jsonl(c="x")},
        {
            "train/_classes.csv": "filename, x, y\na.png, 1, 0\nb.png, 0, 1",
            "test/t.csv": "file,x,y\nc.png,1,0",
        },
        {"train.txt": "train/a.png x\ntrain/b.png y\n", "test.txt": "test/c.png x\n"},
        {"meta/train.txt": "a.png\tx\nb.png\ty\n", "meta/test.txt": "c.png\tx\n"},
        {"labels.csv": "train/a.png,x\ntrain/b.png,y\ntest/c.png,x\n"},
        {"labels.csv": "id,breed\na,x\nb,y\nc,x\n", "sample_submission.csv": "id,label\nc,y\n"},
        {"labels.json": json.dumps([{"id": name, "label": label} for name, label in ("ax", "by", "cx")])},
        {"labels.txt": "image label\na.png x\nb.png y\nc.png x\n"},
        {"export.csv": "choice,image\nx,/up/1/0a1b2c3d-a.png\ny,https://host/b.png?v=1&w=2\nx,/f/?d=c.png\n"},
    ],
)
def test_labels_are_found_where_tools_keep_them(folder, listed, files):
    root = folder(["train/a.png", "train/b.png", "test/c.png"], files)
    expected = {"train/a.png": ("x", "train"), "train/b.png": ("y", "train"), "test/c.png": ("x", "test")}
    assert listed(read_dataset(root)) == expected


def test_a_table_of_one_split_means_that_splits_files(folder, listed):
    root = folder(
        ["train/1.png", "train/2.png", "test/1.png"],
        {"train.csv": "id,label\n1,x\n2,y\n", "test.csv": "id\n1\n"},
    )
    dataset = read_dataset(root)
    assert listed(dataset) == {"train/1.png": ("x", ""), "train/2.png": ("y", "")}
    assert "test/1.png is not labelled" in said(dataset)


def test_names_in_a_list_may_hold_spaces(folder):
    root = folder(["my 1.png", "my 2.png"], {"list.txt": "my 1.png sea lion\nmy 2.png tench, Tinca\n"})
    assert labels(read_dataset(root)) == ["sea lion", "tench, Tinca"]


@pytest.mark.parametrize("shards", [("00", "3f"), ("images_part_1", "images_part_2"), ("P01", "P02")])
@pytest.mark.parametrize("as_attributes", [False, True])
def test_a_table_wins_over_shards(folder, shards, as_attributes):
    images = [f"{shard}/{shard}{number}.png" for shard in shards for number in range(3)]
    rows = [f"{name},{'xy'[row % 2]},1" for row, name in enumerate(images[1:])]
    root = folder(images, {"t.csv": "\n".join(["image,diagnosis,red", *rows])})
    dataset = read_dataset(root, root / "t.csv" if as_attributes else None)
    assert labels(dataset) == list("xyxyx")
    assert f"{images[0]} is not labelled" in said(dataset)


@pytest.mark.parametrize(
    "table",
    [
        "image,red,tall\n1.png,1,0\n2.png,0,1\n3.png,1,0\n4.png,0,1\n",
        "image,category\n1.png,in\n2.png,out\n3.png,in\n4.png,out\n",
        "image,label\n1.png,0\n2.png,0\n3.png,1\n4.png,1\n",
        "image,label\n1.png,cat\n2.png,cat\n3.png,dog\n",
        "image,label\n1.png,blurred\n3.png,blurred\n",
        "image,label\n1.png,cat\ngone.png,dog\n",
        "image,label,probability,unfamiliar\n1.png,dog,1,0\n2.png,cat,1,0\n3.png,dog,1,0\n4.png,dog,1,0\n",
        "class,red\ncat,1\ndog,0\n",
        "not a table",
    ],
)
def test_class_folders_lose_nothing_to_a_table_beside_them(folder, table):
    dataset = read_dataset(folder(SORTED, {"t.csv": table}))
    assert labels(dataset) == ["cat", "cat", "dog", "dog"]
    assert "t.csv is not read" in said(dataset)


def test_a_table_that_agrees_adds_its_splits_and_groups(folder):
    table = "image,label,split,patient\n1.png,cat,test,p\n3.png,dog,test,p\n"
    dataset = read_dataset(folder(SORTED, {"t.csv": table}))
    assert (dataset.splits.tolist(), dataset.groups.tolist()) == (["test", "", "test", ""], [0, 1, 0, 3])


def test_a_table_that_disagrees_wins_only_if_it_lists_every_image(folder):
    table = "image,label\n1.png,young\n2.png,old\n3.png,old\n"
    with pytest.raises(AntehocError, match=r"different classes.*3 of the 4"):
        read_dataset(folder(SORTED, {"t.csv": table}))
    assert read_dataset(folder(SORTED, {"t.csv": table + "4.png,old\n"})).classes == ("old", "young")


def test_rival_tables_are_not_mixed(folder):
    table = "image,label\n1.png,x\n2.png,y\n"
    with pytest.raises(AntehocError, match="several tables"):
        read_dataset(folder(["1.png", "2.png"], {"old.csv": table, "new.csv": table}))


def test_parquet_shards_are_found_anywhere_and_read_by_row_group(tmp_path):
    for split in ("train", "test"):
        (tmp_path / "plain" / split).mkdir(parents=True)
        frame = pd.DataFrame({"image": [{"bytes": b"a"}] * 3, "label": list("xyx")})
        frame.to_parquet(tmp_path / "plain" / split / "0000.parquet", row_group_size=2)
    dataset = read_dataset(tmp_path)
    assert (labels(dataset), dataset.splits.tolist()) == (list("xyxxyx"), ["test"] * 3 + ["train"] * 3)


@pytest.mark.parametrize(
    "table",
    [
        "image,labels\n1.png,a\n2.png,a|b\n",
        "image,labels\n1.png,c|a\n2.png,a|b\n",
        'image,labels\n1.png,a\n2.png,"a, b"\n3.png,b\n',
        "image,tags\n1.png,a\n2.png,a b\n3.png,b\n4.png,b a\n",
        "image,labels\n1.png,['a']\n2.png,\"['a', 'b']\"\n",
        "image,a,b\n1.png,1,0\n2.png,1,1\n",
        "image,label\n1.png,a\n1.png,b\n2.png,a\n2.png,b\n",
        "1.png 1 0 0\n2.png 0 1 1\n",
    ],
)
def test_several_labels_an_image_are_read_or_if_unwanted_refused(folder, table):
    root = folder([f"{number}.png" for number in range(1, 5)], {"t.csv": table})
    dataset = read_dataset(root / "t.csv")
    assert len(dataset.classes) <= 3 and len(dataset.labels_of(1)) == 2
    with pytest.raises(AntehocError, match="this model has one label an image"):
        read_dataset(root / "t.csv", None, DataOptions(several_labels=False))


def test_with_several_labels_a_blank_cell_is_none_and_every_list_is_split(folder):
    table = "image,labels\n1.png,a\n2.png,a|b\n3.png,\n4.png,c | d\n"
    dataset = read_dataset(folder([f"{number}.png" for number in range(1, 5)], {"t.csv": table}) / "t.csv")
    assert [dataset.labels_of(row) for row in range(4)] == [("a",), ("a", "b"), (), ("c", "d")]


@pytest.mark.parametrize(
    "names",
    [
        ["hot dog", "dog", "hot", "pug"],
        ["red apple", "red pepper", "green apple", "green pepper"],
        ["crane, bird", "crane, machine", "crane", "tench, Tinca tinca"],
        ["bird|crow", "bird|jay", "fish|cod", "[other]"],
    ],
)
def test_ordinary_names_are_one_label(photo, names):
    frame = pd.DataFrame({"image": [np.asarray(photo(n)) for n in range(4)], "label": names})
    assert labels(read_dataset(frame)) == names


def write_masks(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.tri(40, 48, dtype=bool)).save(root / name)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{c}/{c} (1).png", "{c}/{c} (1)_mask.png"),
        ("{c}/1.jpg", "{c}/1_Segmentation.png"),
        ("{c}/1.png", "{c}/gt_1.png"),
        ("{c}/images/1.png", "{c}/masks/1.png"),
        ("{c}/test/bent/1.png", "{c}/ground_truth/bent/1_mask.png"),
        ("images/{c}/1.png", "masks/{c}/1.png"),
        ("{c}/{c}1.png", "Mask_images/{c}1_mask.png"),
    ],
)
def test_masks_are_no_images(tree, listed, image, mask):
    root = tree(*(image.format(c=c) for c in "ab"))
    write_masks(root, [mask.format(c=c) for c in "ab"])
    dataset = read_dataset(root)
    assert listed(dataset) == {image.format(c=c): (c, "") for c in "ab"}
    assert "2 files" in said(dataset)


def test_photos_of_masks_stay(tree):
    names = ["mask/1.png", "with_mask/1_mask.png", "bare/1.png", "bare/ann_mask.png"]
    assert len(read_dataset(tree(*names))) == 4


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        (["p_jpg.rf.0a1b.jpg", "p_jpg.rf.2c3d.jpg", "q_jpg.rf.4e5f.jpg"], 2),
        (["p.png", "p_aug1.png", "p_flipped.png", "p_rot90_hflip.png", "aug_0_p.png", "p - Copy (2).png"], 1),
        (["img1_aug_0.png", "img1_aug_1.png", "img2_aug_0.png"], 2),
        (["original/1.png", "augmented/1_blur.png", "original/2.png"], 2),
        (
            [
                "cat_aug_1.png",
                "cat_aug_2.png",
                "aug_1.png",
                "aug_2.png",
                "2023_aug_01.png",
                "2023_aug_02.png",
            ],
            6,
        ),
        (["p.png", "p_1.png", "p (2).png", "p_rot_1.png", "x/1_crop.png", "y/1_crop.png"], 6),
    ],
)
def test_copies_of_a_photo_share_a_group(tree, names, groups):
    dataset = read_dataset(tree(*(f"{label}/{name}" for label in "ab" for name in names)))
    assert len(set(dataset.groups)) == 2 * groups


def test_a_class_named_like_a_split_is_not_taken_for_one(tree):
    root = tree(
        *(f"{vehicle}/{time}/1.png" for vehicle in ("bus", "car", "train") for time in ("day", "night"))
    )
    with pytest.raises(AntehocError, match="may be a split, or a class like bus"):
        read_dataset(root)


def test_own_outputs_are_never_data(folder):
    outputs = ["run/why.png", "cat/1.why.png", "cat/1.why-2.png", "figures/top-images.png", "cmp/plot.png"]
    marks = dict.fromkeys(["run/run.json", "run/model.safetensors", "cmp/trials/request.json"], "")
    assert labels(read_dataset(folder([*SORTED, *outputs], marks))) == ["cat", "cat", "dog", "dog"]


def test_unread_formats_are_counted(folder):
    files = dict.fromkeys(["cat/a.CR2", "dog/b.cr2", "dog/c.nii.gz", "more.tar.gz"], "")
    with pytest.raises(AntehocError, match=r"no images.*2 files.*camera RAW.*nii\.gz.*Unpack"):
        read_dataset(folder([], files))
    root = folder(SORTED, files)
    assert "2 files, such as cat/a.CR2, are not read" in said(read_dataset(root))
    with pytest.raises(AntehocError, match="is an archive"):
        read_dataset(root / "more.tar.gz")


@pytest.mark.parametrize("role", ["image", "label", "split", "group"])
@pytest.mark.parametrize("attributes", [None, "t.csv"])
@pytest.mark.parametrize("data", ["", "t.csv"])
def test_a_misspelled_column_is_refused_but_does_not_block_other_data(folder, role, attributes, data):
    root = folder(SORTED, {"t.csv": "image,label,donor,red\n1.png,cat,p,1\n3.png,dog,q,0\n"})
    arguments = root / data, attributes and root / attributes, DataOptions(**{f"{role}_column": "donr"})
    with pytest.raises(AntehocError, match="Did you mean 'donor'"):
        read_dataset(*arguments)
    assert read_for_run(*arguments).classes == ("cat", "dog")


@pytest.mark.parametrize("option", ["image_column", "label_column", "group_column", "attribute_columns"])
def test_a_column_option_without_a_table_is_refused(tree, photo, option):
    for data in (tree(*SORTED), ([photo(0)], ["cat"])):
        with pytest.raises(AntehocError, match="cannot be used"):
            read_dataset(data, options=DataOptions(**{option: "x"}))


def test_groups_come_from_a_table_of_images_but_not_of_classes(folder):
    root = folder(
        SORTED, {"t.csv": "image,donor,red\n1.png,p,1\n3.png,p,0", "c.csv": "class,donor,red\ncat,p,1"}
    )
    options = DataOptions(group_column="donor")
    assert read_dataset(root, root / "t.csv", options).groups.tolist() == [0, 1, 0, 3]
    with pytest.raises(AntehocError, match="are classes"):
        read_dataset(root, root / "c.csv", options)


def test_a_minus_beside_a_plus_is_no(folder):
    root = folder(SORTED, {"t.csv": "image,gram\n1.png,+\n2.png,-\n3.png,\u2212\n4.png,\n"})
    np.testing.assert_array_equal(
        read_dataset(root, root / "t.csv").attributes.values[:, 0], [1, 0, 0, np.nan]
    )


@pytest.mark.parametrize(("names", "encoding"), [(("良品", "不良"), "cp932"), (("玫瑰", "菊花"), "gbk")])
def test_short_names_in_a_code_page_are_never_garbled(folder, names, encoding):
    table = f"image,label\n1.png,{names[0]}\n2.png,{names[1]}\n".encode(encoding)
    root = folder(["1.png", "2.png"], {"t.csv": table})
    try:
        assert labels(read_dataset(root)) == list(names)
    except AntehocError as error:
        assert "UTF-8" in str(error)


def test_columns_of_0_and_1_are_attributes_where_there_are_other_labels(folder):
    images = [f"images/{name}" for name in SORTED]
    root = folder(images, {"a.csv": "image,red,tall\n1.png,1,0\n2.png,0,1\n3.png,1,0\n4.png,0,1\n"})
    for attributes in (None, root / "a.csv"):
        assert read_dataset(root, attributes).classes == ("cat", "dog")
    folder(images, {"mine.csv": "image,label\n1.png,x\n2.png,y\n"})
    assert read_dataset(root).classes == ("x", "y")


def test_a_stray_cell_among_one_hot_columns_is_named(folder):
    rows = "".join(f"{number}.png,1.0,0\n" for number in range(4))
    root = folder([f"{number}.png" for number in range(5)], {"t.csv": f"image,x,y\n{rows}4.png,?,1\n"})
    with pytest.raises(AntehocError, match=r"row 6: '\?' in the column 'x' is not 0 or 1"):
        read_dataset(root)


@pytest.mark.parametrize("part", ["part_", "images_00"])
def test_parts_do_not_stand_in_for_a_label_column_of_another_name(folder, part):
    root = folder([f"{part}1/a.png", f"{part}2/b.png"], {"t.csv": "image,kind\na.png,x\nb.png,y\n"})
    with pytest.raises(AntehocError, match="no label column"):
        read_dataset(root)


@pytest.mark.parametrize(
    "files",
    [
        {"train.txt": "1.png\n3.png\n", "test.txt": "2.png\n4.png\n"},
        {"meta/train.txt": "cat/1\ndog/3\n", "meta/test.txt": "cat/2\ndog/4\n", "meta/trainval.txt": "2\n"},
        {"TrainImages.txt": "1.png\n3.png\n", "TestImages.txt": "2.png\n4.png\n"},
        {"train.txt": "1\n3", "test.txt": "2\n4", "t.csv": "id,label\n1,x\n2,x\n3,x\n4,y"},
    ],
)
def test_lists_of_bare_names_give_the_splits(folder, files):
    dataset = read_dataset(folder(SORTED, files))
    assert dataset.splits.tolist() == ["train", "test", "train", "test"]
    assert "test.txt" not in said(dataset)


@pytest.mark.parametrize(
    ("test", "cause"), [("1.png\n", "both test and train"), ("cat\ndog\n", "test.txt is not read")]
)
def test_a_list_that_is_no_split_is_named_and_holds_nothing_out(folder, test, cause):
    dataset = read_dataset(folder(SORTED, {"train.txt": "1.png\n3.png\n", "test.txt": test}))
    assert "test" not in dataset.splits
    assert cause in said(dataset)


@pytest.mark.parametrize(
    "classes",
    [("00", "01"), ("2019", "2020"), ("n01440764", "n01443537"), ("mask", "no_mask"), ("copy", "original")],
)
@pytest.mark.parametrize(
    "table",
    ["image,category,red\n{0}/1.png,in,1\n{0}/2.png,out,0\n{1}/1.png,in,1\n", "class,legs\n{0},1\n{1},2\n"],
)
@pytest.mark.parametrize("given", [False, True])
def test_ordinary_class_folders_are_not_overruled_by_attributes(folder, classes, table, given):
    images = [f"{name}/{file}" for name in classes for file in ("1.png", "1.jpg", "2.png")]
    root = folder(images, {"attributes.csv": table.format(*classes)})
    dataset = read_dataset(root, root / "attributes.csv" if given else None)
    assert (dataset.classes, len(set(dataset.groups))) == (classes, 6)


def test_a_table_that_overrules_numbered_folders_says_so(folder):
    table = "image,species\na.png,x\nb.png,y\nc.png,x\n"
    dataset = read_dataset(folder(["2019/a.png", "2019/b.png", "2020/c.png"], {"t.csv": table}))
    assert dataset.classes == ("x", "y")
    assert "not from folders such as 2019" in said(dataset)
