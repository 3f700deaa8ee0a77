import os
import pickle
import sys
import tarfile
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.io import savemat

from antehoc.config import DataOptions
from antehoc.data import samples
from antehoc.data.readers.sources import read_dataset
from antehoc.errors import AntehocError


def test_classes_are_spelled_as_typed_and_junk_is_ignored(tree):
    names = ["007", "7", "=1+1", "NA", "Rosé", "train"]
    junk = [".ipynb_checkpoints/a.png", "__MACOSX/7/a.png", "7/._a.png", "7/Thumbs.db", "LICENSE"]
    dataset = read_dataset(tree(*(f"{name}/a.png" for name in names), *junk))
    assert list(dataset.classes) == names
    assert [picture.name for picture in dataset.pictures] == [f"{name}/a.png" for name in names]
    assert all(picture.source.is_absolute() for picture in dataset.pictures)
    assert dataset.notes == ()


@pytest.mark.parametrize("names", [("Train", "valid", "Testing"), ("training_set", "validation", "seg_test")])
def test_split_folders_match_classes_by_name(tree, listed, names):
    train, val, test = (f"unzipped/{name}" for name in names)
    expected = {
        f"{train}/a/1.png": ("a", "train"),
        f"{train}/b/deep/1.png": ("b", "train"),
        f"{val}/a/1.png": ("a", "val"),
        f"{test}/b/1.png": ("b", "test"),
    }
    assert listed(read_dataset(tree(*expected))) == expected


def test_images_without_a_class_are_reported(tree):
    dataset = read_dataset(tree("train/a/1.png", "train/b/1.png", "train/stray.png", "test/1.png"))
    assert len(dataset) == 2
    assert {note.subject for note in dataset.notes} == {"train/stray.png", "test"}


def test_a_single_class_can_be_read(tree):
    assert read_dataset(tree("cat/1.png")).classes == ("cat",)


@pytest.mark.parametrize(
    ("files", "cause"),
    [([], "no images"), (["1.png"], "no class folders"), (["train/1.png", "test/1.png"], "no class folders")],
)
def test_folders_without_classes_are_refused(tree, files, cause):
    with pytest.raises(AntehocError, match=cause):
        read_dataset(tree(*files))


def test_a_missing_folder_and_too_many_classes_are_refused(tree, monkeypatch):
    root = tree("a/1.png", "b/1.png")
    with pytest.raises(AntehocError, match="nowhere does not exist"):
        read_dataset(root / "nowhere")
    monkeypatch.setattr(samples, "MAX_CLASSES", 1)
    with pytest.raises(AntehocError, match="2 classes, over the limit"):
        read_dataset(root)


@pytest.mark.parametrize("suffix", ["", ".bin"])
def test_cifar_batches(tmp_path, photo, listed, suffix):
    pixels = np.asarray(photo(0, (32, 32)))
    planes = pixels.transpose(2, 0, 1).reshape(1, -1)
    (folder := tmp_path / "cifar-10-batches").mkdir()
    for name, label in (("data_batch_1", 3), ("test_batch", 9)):
        pickled = pickle.dumps({b"data": planes, b"labels": [label]}, protocol=2)
        (folder / f"{name}{suffix}").write_bytes(bytes([label]) + planes.tobytes() if suffix else pickled)
    dataset = read_dataset(tmp_path)
    assert list(listed(dataset).values()) == [("cat", "train"), ("truck", "test")]
    np.testing.assert_array_equal(dataset.pictures[0].source, pixels)


def test_a_cifar_pickle_runs_nothing(tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "data_batch_1").write_bytes(pickle.dumps(Call()))
    with pytest.raises(AntehocError, match="asks to run"):
        read_dataset(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("layout", ["devkit", "archive", "kaggle", "tiny"])
def test_imagenet_validation_becomes_the_test_split(tree, listed, layout):
    inner = "ILSVRC/Data/CLS-LOC/" if layout == "kaggle" else ""
    flat = f"val/{'images/' if layout == 'tiny' else ''}ILSVRC2012_val_00000001.JPEG"
    files = ["train/n00000001/a.JPEG", "train/n00000002/images/b.JPEG", flat, "test/images/c.JPEG"]
    root = tree(*(inner + name for name in files))
    with pytest.raises(AntehocError, match="have no labels"):
        read_dataset(root)
    if layout == "kaggle":
        labels = "ImageId,PredictionString\nILSVRC2012_val_00000001,n00000002 1 2 3 4 \n"
        (root / "LOC_val_solution.csv").write_text(labels)
    elif layout == "tiny":
        (root / "val/val_annotations.txt").write_text("ILSVRC2012_val_00000001.JPEG\tn00000002\t0\t1\n")
    else:
        devkit = root / ("ILSVRC2012_devkit_t12" if layout == "devkit" else "packed")
        (devkit / "data").mkdir(parents=True)
        synsets = np.array([(1, "n00000002"), (2, "n00000001")], [("ILSVRC2012_ID", "O"), ("WNID", "O")])
        savemat(devkit / "data/meta.mat", {"synsets": synsets})
        (devkit / "data/ILSVRC2012_validation_ground_truth.txt").write_text("1\n")
        if layout == "archive":
            with tarfile.open(root / "ILSVRC2012_devkit_t12.tar.gz", "w:gz") as archive:
                archive.add(devkit, "ILSVRC2012_devkit_t12")
    expected = [("n00000001", "train"), ("n00000002", "train"), ("n00000002", "test")]
    assert list(listed(read_dataset(root)).values()) == expected
    assert list(listed(read_dataset(root / inner / "val")).values()) == expected[2:]


@pytest.fixture
def cub(tree):
    root = tree("CUB/images/001.Jay/a.jpg", "CUB/images/002.Auk/b.jpg", "CUB/images/002.Auk/stray.jpg")
    (root / "CUB/attributes").mkdir()
    for name, text in {
        "attributes.txt": "".join(f"{number} has::{number}\n" for number in range(1, 313)),
        "CUB/images.txt": "1 001.Jay/a.jpg\n2 002.Auk/b.jpg\n",
        "CUB/classes.txt": "1 001.Jay\n2 002.Auk\n",
        "CUB/image_class_labels.txt": "1 1\n2 2\n",
        "CUB/train_test_split.txt": "1 0\n2 1\n",
        "CUB/attributes/class_attribute_labels_continuous.txt": "80.0 " * 312 + "\n" + "10.0 " * 312,
        "CUB/attributes/image_attribute_labels.txt": "1 1 1 4 2.0\n1 2 0 1 0  1.5\n2 1 0 3 1.0\n2 2 1 2 1\n",
    }.items():
        (root / name).write_text(text)
    return root


def test_cub_follows_its_lists_and_treats_not_visible_as_unknown(cub, listed):
    dataset = read_dataset(cub, cub)
    assert listed(dataset) == {"001.Jay/a.jpg": ("001.Jay", "test"), "002.Auk/b.jpg": ("002.Auk", "train")}
    np.testing.assert_array_equal(dataset.attributes.values[:, :2], [[1, np.nan], [0, 1]])


@pytest.mark.parametrize(("kind", "expected"), [("binary", [1, 0]), ("continuous", [0.8, 0.1])])
def test_cub_class_attributes(cub, kind, expected):
    options = DataOptions(attribute_level="class", attribute_set="112", attribute_values=kind)
    attributes = read_dataset(cub / "CUB", cub / "CUB", options).attributes
    assert (len(attributes.ids), attributes.ids[0], attributes.ids[-1]) == (112, "has::2", "has::312")
    np.testing.assert_allclose(attributes.values[:, 0], expected)


def test_awa_rows_follow_its_class_list(tree):
    root = tree("JPEGImages/zebra/1.jpg", "JPEGImages/blue+whale/1.jpg")
    (root / "classes.txt").write_text("     1\tzebra\n     2\tblue+whale\n")
    (root / "predicates.txt").write_text("     1\tstripes\n     2\tswims\n")
    (root / "predicate-matrix-binary.txt").write_text("1 0\n0 1\n")
    (root / "predicate-matrix-continuous.txt").write_text(" 90.00  -1.00\n  0.00  50.00\n")
    dataset = read_dataset(root, root)
    assert [dataset.classes[label] for label in dataset.labels] == ["zebra", "blue+whale"]
    np.testing.assert_array_equal(dataset.attributes.values, [[1, 0], [0, 1]])
    shares = read_dataset(root, root, DataOptions(attribute_values="continuous")).attributes.values
    np.testing.assert_allclose(shares, [[0.9, np.nan], [0, 0.5]])


def test_arrays_and_indexed_datasets(photo):
    images = np.stack([photo(seed) for seed in range(3)])

    class Items:
        classes = ("dog", "cat")

        def __len__(self):
            return 3

        def __getitem__(self, index):
            return images[index].transpose(2, 0, 1) / 255, np.int64(index % 2)

    for data in (Items(), (images, np.array(["dog", "cat", "dog"]))):
        dataset = read_dataset(data)
        assert (dataset.classes, dataset.labels.tolist()) == (("cat", "dog"), [1, 0, 1])
        np.testing.assert_array_equal([picture.source for picture in dataset.pictures], images)
        assert read_dataset(dataset) is dataset
    with pytest.raises(AntehocError, match="3 images but 2 labels"):
        read_dataset((images, [0, 1]))
    with pytest.raises(AntehocError, match="no single label"):
        read_dataset((images, np.full((3, 3), 0.3)))


def test_the_word_cifar10_downloads_into_the_cache(tmp_path, monkeypatch):
    class Download:
        base_folder, url, online = "batches", "its address", False

        def __init__(self, root, download):
            if not self.online:
                raise OSError("no network")
            (root / "batches").mkdir(parents=True)
            (root / "batches/data_batch_1.bin").write_bytes(bytes(3073))

    monkeypatch.setitem(sys.modules, "torchvision.datasets", SimpleNamespace(CIFAR10=Download))
    monkeypatch.setenv("ANTEHOC_CACHE", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AntehocError, match=r"no network.*its address"):
        read_dataset("cifar10")
    Download.online = True
    assert read_dataset("cifar10").classes == ("airplane",)
