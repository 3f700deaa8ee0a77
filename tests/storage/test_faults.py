import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import antehoc
from antehoc import AntehocError
from antehoc.storage.folder import RunFolder
from antehoc.storage.run import sealed

NAMES = ("run.json", "model.safetensors", "data.json")
OLD, NEW = (dict.fromkeys(NAMES, b'{"antehoc": "%d", "format": 1}' % version) for version in (1, 2))


class Killed(BaseException):
    pass


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained().folder, tmp_path / "run")


def commit(folder, files):
    with folder.locked():
        folder.commit(files)


@pytest.mark.parametrize("survived", range(7))
def test_a_commit_cut_short_at_any_rename_leaves_one_whole_run(tmp_path, monkeypatch, survived):
    folder = RunFolder(tmp_path)
    commit(folder, OLD)
    (tmp_path / "notes.txt").write_text("mine")
    renames, original = iter(range(survived)), Path.replace

    def mortal(path, target):
        if next(renames, None) is None:
            raise Killed
        return original(path, target)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Path, "replace", mortal)
        patch.setattr(Path, "rename", mortal)
        commit(folder, NEW)
    assert {name: folder.read(name) for name in OLD} in (OLD, NEW)
    commit(folder, NEW)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == NEW | {"notes.txt": b"mine"}


def test_a_full_disk_keeps_the_old_run(copy, creatures, quick, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = antehoc.load(copy).run.info.id
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(AntehocError, match="No space left"):
        antehoc.train(creatures, copy, overwrite=True, seed=1, **quick)
    assert antehoc.load(copy).run.info.id == before


def test_an_existing_run_needs_overwrite_and_a_strangers_files_are_never_replaced(copy, creatures, tmp_path):
    with pytest.raises(AntehocError, match="--overwrite"):
        antehoc.train(creatures, copy)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(AntehocError, match="would be lost"):
        antehoc.train(creatures, tmp_path, overwrite=True)


def test_two_writers_cannot_share_a_run(tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(AntehocError, match="Another antehoc"):
        commit(RunFolder(tmp_path), NEW)


@pytest.mark.parametrize("name", ["run.json", "model.safetensors", "examples.json", "data.json"])
@pytest.mark.parametrize("harm", ["flipped", "cut", "missing"])
def test_a_damaged_run_is_named_as_such(copy, name, harm):
    content = (copy / name).read_bytes()
    (copy / name).write_bytes(content[:-1] + bytes([content[-1] ^ 1]) if harm == "flipped" else content[:50])
    if harm == "missing":
        (copy / name).unlink()
    with pytest.raises(AntehocError, match=name):
        antehoc.load(copy)


@pytest.mark.parametrize("change", ["classes", "size", "format"])
def test_a_card_that_says_something_else_is_damaged(copy, change):
    info = json.loads((copy / "run.json").read_text())
    changes = {"classes": info["classes"][::-1], "settings": info["settings"] | {"size": 96}, "format": 1}
    key = "settings" if change == "size" else change
    (copy / "run.json").write_text(json.dumps(info | {key: changes[key]}))
    with pytest.raises(AntehocError, match=r"run\.json is damaged"):
        antehoc.load(copy)


def test_a_card_that_is_only_laid_out_anew_opens(copy, trained):
    info = json.loads((copy / "run.json").read_text())
    (copy / "run.json").write_text(json.dumps(info, indent=4, sort_keys=True), newline="\r\n")
    assert antehoc.load(copy).classes == trained().classes


def test_a_newer_run_asks_for_an_upgrade(copy):
    (copy / "run.json").write_text('{"format": 99, "antehoc": "9"}')
    with pytest.raises(AntehocError, match="Upgrade antehoc"):
        antehoc.load(copy)


def test_a_run_cannot_point_outside_its_folder(copy, tmp_path):
    info = json.loads((copy / "run.json").read_text())
    info["settings"]["backbone"] = f"local-dir:{tmp_path}"
    (copy / "run.json").write_bytes(sealed(info))
    with pytest.raises(AntehocError, match="no timm backbone"):
        antehoc.load(copy)
    (copy / "model.safetensors").rename(tmp_path / "outside")
    (copy / "model.safetensors").symlink_to(tmp_path / "outside")
    with pytest.raises(AntehocError, match="outside the run"):
        antehoc.load(copy)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_training_resumes_to_the_same_model(creatures, tmp_path, stop):
    options = {"method": "sarkar", "backbone": "test_resnet", "tune": "scratch", "size": 64, "epochs": 8}
    options |= {"batch_size": 8, "accelerator": "cpu"}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    line = [sys.executable, "-m", "antehoc", "train", creatures, "--out", tmp_path, *flags]
    # A shell starts background jobs with Ctrl-C ignored, and children would inherit that.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        signal.signal(signal.SIGINT, handler)
        while not RunFolder(tmp_path).checkpoint.exists() and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(stop)
        said = process.stderr.read()
    assert "Traceback" not in said and ("--resume" in said) == (stop == signal.SIGINT)
    with pytest.raises(AntehocError, match="unfinished"):
        antehoc.load(tmp_path)
    with pytest.raises(AntehocError, match=r"--seed \(was 0, now 1\)"):
        antehoc.train(creatures, tmp_path, resume=True, seed=1, **options)
    with pytest.raises(AntehocError, match="the data"):
        antehoc.train(creatures / "train", tmp_path, resume=True, **options)
    resumed = antehoc.train(creatures, tmp_path, resume=True, overwrite=stop == signal.SIGINT, **options)
    unbroken = antehoc.train(creatures, **options)
    assert resumed.run.files()["model.safetensors"] == unbroken.run.files()["model.safetensors"]
    assert not (tmp_path / ".unfinished").exists()
    assert antehoc.train(creatures, tmp_path, resume=True, **options).run.info.id == unbroken.run.info.id
