"""Made-up models, and a headless browser to read their pages."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from antehoc.concepts.audit.finding import Exhibit, Finding, Verdict
from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Concept, Example, Reach
from antehoc.concepts.corrections import Correction
from antehoc.data.notes import Note
from antehoc.evaluation.changes import ChangedAnswer, ClassChange, Consequences, FigureChange, RemovedConcept
from antehoc.evaluation.figures import Evaluation
from antehoc.evaluation.groups import ColumnFigures, Dependence, Group, ValueFigures
from antehoc.explanation.explanation import Explanation
from antehoc.explanation.subject import Subject
from antehoc.review.contents import Case, Contents
from antehoc.review.encoding import picture
from antehoc.review.listing import Listed
from antehoc.review.page import render
from antehoc.training.history import Epoch


def made_up_weights(rng, method, classes, concepts):
    if method != "parts":
        return rng.normal(size=(classes, concepts)).astype(np.float32)
    weights = np.zeros((classes, concepts), np.float32)
    for index, row in enumerate(weights):
        row[(3 * index + np.arange(5)) % concepts] = rng.uniform(1, 4, 5)
    return weights


def made_up_concept(rng, index, names):
    photo = picture(Image.new("RGB", (16, 12), tuple(rng.integers(256, size=3).tolist())), "JPEG")
    heat = picture(Image.fromarray(rng.integers(256, size=(4, 4), dtype=np.uint8)), "PNG")
    owner = index // 3 % len(names)
    return Concept(
        id=f"c{index}",
        name="forked tail" if index == 0 else None,
        suggestion="white wing bars" if index == 1 else None,
        signature=f"signature-{index}",
        presence=rng.uniform(),
        border_share=rng.uniform(),
        reach=Reach(0.12, (owner,)),
        cooccurrence={owner: 0.9, (owner + 1) % len(names): 0.2},
        examples=tuple(
            Example(f"train/{rank}.jpg", names[owner], 1 - rank / 10, (0.3, 0.6), photo, photo, heat)
            for rank in range(8)
        ),
    )


def made_up_case(rng, index, method, names, concepts, weights):
    activations = rng.uniform(size=len(concepts)).astype(np.float32)
    if method == "parts":
        activations *= rng.uniform(size=len(concepts)) < 0.6
    why = Explanation(
        image=f"test/{index}.jpg",
        pixels=rng.integers(256, size=(32, 32, 3), dtype=np.uint8),
        original_size=(120, 640) if index == 1 else (500, 375),
        classes=names,
        known_concepts=concepts,
        activations=activations,
        maps=rng.random((len(concepts), 4, 4), np.float32) * activations[:, None, None],
        weights=made_up_weights(rng, method, *weights.shape) if method == "senn" else weights,
        biases=np.linspace(-1, 1, len(names), dtype=np.float32),
        subject=Subject(index > 0, np.eye(4), (500, 375)) if index in (0, 2) else None,
    )
    if method == "sarkar":  # every second answer is not the concepts' own
        why = replace(why, reference_logits=np.roll(why.concept_logits, index % 2))
    verdict = ("suspect_label", "mistake", "correct")[index % 3]
    truth = why.label if verdict == "correct" else names[names.index(why.label) - 1]
    agree = why.concept_label == why.label
    listed = Listed(
        str(index),
        why.image,
        "test",
        (truth,),
        (why.label,),
        why.probability,
        verdict,
        False,
        agree,
        names[:1],
    )
    return Case(listed, why)


def made_up_column(names, concepts):
    values = [ValueFigures(name, 10, 0.8, 0.8, {name: 10}, {name: 0.8}) for name in names[:3]]
    dependences = [Dependence(each.id, 0.5 / (1 + place**2), names[0]) for place, each in enumerate(concepts)]
    return ColumnFigures(values, Group(names[0], names[0], 10, 0.8), dependences)


def made_up_consequences(names, photo):
    return Consequences(
        run="run-1",
        images=40,
        figures=(FigureChange("accuracy", 0.85, 0.8),),
        classes=(
            ClassChange(names[0], ("c99",), ("c1",), 0.9, 0.8, now_wrong=("test/0.jpg",)),
            ClassChange(names[1], (), ("c5",), None, 0.8),
        ),
        removed=(RemovedConcept("c99", names[-1], (photo,)),),
        added=("c1",),
        unnamed={"c2": names[-1]},
        answers=(ChangedAnswer("test/0.jpg", names[0], names[0], names[1], 0.9, 0.7, photo),),
    )


def made_up_contents(method="parts", names=("gull", "tern", "wren", "crow"), concepts=12, cases=4):
    rng = np.random.default_rng(0)
    known = Concepts(made_up_concept(rng, index, names) for index in range(concepts))
    weights = made_up_weights(rng, method, len(names), concepts)
    photo = known[0].examples[0].crop
    evaluation = Evaluation(
        images=10 * len(names),
        accuracy=0.8,
        balanced_accuracy=0.8,
        reference_accuracy=0.85,
        faithfulness=0.8,
        fidelity=0.9,
        intervention_accuracy=0.1,
        random_intervention_accuracy=0.7,
        omega=0.5,
        explanation_error=None,
        attribute_f1=None,
        given_evidence_share=None,
        discovered_evidence_share=None,
        concepts=concepts,
        concepts_per_answer=3.6,
        calibration_error=0.04,
        unfamiliar_share=0.01,
        deletion_curve=[0.8, 0.5, 0.2, 0.1],
        random_deletion_curve=[0.8, 0.7, 0.5, 0.2],
        correction_curve=None,
        class_accuracy=dict.fromkeys(names, 0.8),
        confusion=[(name, name, 8) for name in names]
        + [(name, names[index - 1], 2) for index, name in enumerate(names)],
        findings=[
            Finding("stamp", ("c2", "c3"), names[:1], 3.0, f"The same mark in 95% of {names[0]}."),
            Finding("single_concept", ("c4",), names[1:2], 1.0, "It gives 90% of the evidence."),
            Finding("background", (), names[:1], 0.3, "30% change.", 0.3, ("--subject", "auto")),
        ],
        notes=[],
        by={names[-1]: made_up_column(names, known)},
    )
    return Contents(
        title="shore birds",
        run="run-1",
        backbone="resnet18",
        facts={"Training images": "1,500"},
        classes=names,
        concepts=known,
        weights=weights,
        can_ban=method == "parts",
        can_teach=method == "parts",
        answers_by_concepts=method != "sarkar",
        evaluation=evaluation,
        history=tuple(
            Epoch("tune", epoch, 1.0, {"classification": 1 / epoch}, {"accuracy": 0.9 - 0.3 / epoch})
            for epoch in range(1, 6)
        ),
        notes=(Note("skipped", "train/broken.jpg", "The file is cut short."),),
        edits=(Correction("c99", ban=True),),
        exhibits=[[], [], [Exhibit("moved", Verdict(photo, names[0], 0.9), Verdict(photo, names[1], 0.6))]],
        consequences=made_up_consequences(names, photo),
        cases=tuple(made_up_case(rng, index, method, names, known, weights) for index in range(cases)),
    )


@pytest.fixture
def make_contents():
    return made_up_contents


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens Contents, or the path of a written page. Any script error or request fails the test."""
    context = browser.new_context(offline=True, has_touch=True)
    context.set_default_timeout(15_000)
    problems = []

    def open_(source, view="overview"):
        if isinstance(source, Contents):
            path = tmp_path / f"report-{len(context.pages)}.html"
            path.write_bytes(render(source))
            source = path
        own = (source.as_uri(), "data:", "blob:")
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        page.goto(f"{source.as_uri()}#{view}")
        page.locator("h1").wait_for()
        return page

    yield open_
    context.close()
    assert not problems
