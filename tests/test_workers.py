import json

import pytest

import antehoc


@pytest.mark.parametrize(
    "options",
    [
        {"method": "parts", "backbone": "resnet18.a1_in1k", "size": 64, "epochs": 20},
        {
            "method": "sarkar",
            "backbone": "resnet18.a1_in1k",
            "size": 64,
            "epochs": 6,
            "tune": "finetune",
            "augment": False,
        },
    ],
    ids=lambda options: options["method"],
)
def test_two_processes_match_one_count_each_image_once_and_write_once(command, creatures, tmp_path, options):
    flags = [f"--{name}={value}" if value else f"--no-{name}" for name, value in options.items()]
    result = command(
        "train", creatures, "--out", tmp_path, "--devices", 2, "--accelerator", "cpu", "--json", *flags
    )
    assert result.returncode == 0, result.stderr
    (figures,) = map(json.loads, result.stdout.splitlines())
    assert figures["images"] == sum(count for *_, count in figures["confusion"]) == 40
    assert figures["accuracy"] == pytest.approx(antehoc.load(tmp_path).evaluate().accuracy, abs=0.03)
    assert figures["accuracy"] >= antehoc.train(creatures, **options).test_figures.accuracy - 0.15
    assert not (tmp_path / ".unfinished").exists()
