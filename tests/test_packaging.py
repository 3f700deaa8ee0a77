"""The package as users get it, away from the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def install(source, target):
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-compile",
    ]
    subprocess.run([*pip, "--target", target, source], check=True, capture_output=True)
    return target


def files(package):
    return {
        str(file.relative_to(package)) for file in package.rglob("*.*") if "__pycache__" not in file.parts
    }


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    return install(next(folder.glob("*.whl")), folder / "site")


def test_the_wheel_holds_every_file_of_the_package(site):
    assert files(site / "antehoc") == files(ROOT / "src" / "antehoc") >= {"py.typed"}


def test_the_installed_demo_trains_cures_its_stamp_and_exports(site, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo = command("demo", "--backbone", "resnet18.a1_in1k", PYTHONPATH=str(site))
    assert demo.returncode == 0, demo.stderr
    before, after = (
        int(share.rstrip("%")) for share in demo.stdout.split("stamped creatures")[1].split()[:2]
    )
    assert after > before
    assert json.loads(Path("runs/demo/cured/review.json").read_text())["concepts"][0]["ban"]
    assert command("export", "runs/demo/cured", "cured.onnx", PYTHONPATH=str(site)).returncode == 0
    assert Path("cured.onnx").stat().st_size > 10**7


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_it_installs_from_a_git_url(command, tmp_path):
    site = install(f"git+{ROOT.as_uri()}", tmp_path)
    assert (site / "antehoc" / "py.typed").exists() and (site / "bin" / "antehoc").exists()
    assert "train" in command("--help", PYTHONPATH=str(site)).stdout
