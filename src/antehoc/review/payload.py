"""The data that the page's scripts read, kept within a size budget."""

from collections import Counter
from dataclasses import asdict

import numpy as np

from antehoc.concepts.concept import Concept
from antehoc.evaluation.changes import Consequences
from antehoc.review.cases import LISTED_CONCEPTS, encode_cases
from antehoc.review.contents import Contents
from antehoc.review.encoding import Json, finite, floats, packed, script_json
from antehoc.review.examples import encode_examples
from antehoc.review.listing import Listed
from antehoc.storage.review_file import REVIEW_FORMAT

# A usual page can be sent by email. It grows only for very many concepts or classes.
USUAL_BYTES = 14_000_000
MOST_BYTES = 48_000_000
BYTES_PER_ITEM = 40_000

SPARED_FINDINGS = 12  # a reader must judge these from their pictures, so they are never thinned


def size_budget(contents: Contents) -> int:
    """How many bytes of data the page may hold."""
    items = max(len(contents.concepts), len(contents.classes))
    return min(MOST_BYTES, max(USUAL_BYTES, BYTES_PER_ITEM * items))


def build_payload(contents: Contents, budget: int) -> Json:
    """The figures in full; cases get at most half of the room left, and examples the rest."""
    payload = figures(contents)
    room = budget - len(script_json(payload))
    cases = encode_cases(contents, room // 2)
    urgent = contents.evaluation.findings[:SPARED_FINDINGS]
    spared = {concept for finding in urgent for concept in finding.concepts[:1]}
    examples = encode_examples(contents.concepts, contents.tiles, spared, room - len(script_json(cases)))
    return payload | {"cases": cases} | examples


def figures(contents: Contents) -> Json:
    """All but the cases and the examples."""
    return finite(_figures(contents))


def _figures(contents: Contents) -> Json:
    evaluation, shares = contents.evaluation, contents.annotated_shares
    sizes = Counter({each.name: each.images for each in evaluation.by_class})
    for truth, _, count in () if sizes else evaluation.confusion:  # figures of format 1 have none by class
        sizes[truth] += count
    return {
        "title": contents.title,
        "run": contents.run,
        "backbone": contents.backbone,
        "reviewFormat": REVIEW_FORMAT,
        "listedConcepts": LISTED_CONCEPTS,
        # Pairs, because JavaScript reorders keys that look like numbers.
        "facts": list(contents.facts.items()),
        "classes": contents.classes,
        "normal": contents.normal,
        "tiles": contents.tiles,
        "weakestClass": evaluation.weakest_class if evaluation.headline != "accuracy" else None,
        "classAccuracy": [evaluation.class_accuracy.get(name) for name in contents.classes],
        "classImages": [sizes[name] for name in contents.classes],
        "weighsAnew": any(
            not np.array_equal(case.explanation.weights, contents.weights) for case in contents.cases[:1]
        ),
        "concepts": [_concept(concept) for concept in contents.concepts],
        "weights": floats(contents.weights),
        "cooccurrence": _cooccurrence(contents),
        "canBan": contents.can_ban,
        "metrics": evaluation.figures(),
        "headline": evaluation.headline,
        "intervals": evaluation.intervals,
        "leads": {name: asdict(each) for name, each in evaluation.leads.items()},
        "byClass": [asdict(each) for each in evaluation.by_class],
        "operatingPoints": [asdict(each) for each in evaluation.operating_points],
        "severalLabels": contents.several_labels,
        "deletionCurve": evaluation.deletion_curve,
        "randomDeletionCurve": evaluation.random_deletion_curve,
        "correctionCurve": evaluation.correction_curve,
        "confusion": evaluation.confusion,
        "findings": [
            asdict(each) | {"ofSurroundings": each.is_of_surroundings} for each in evaluation.findings
        ],
        "exhibits": [list(map(asdict, each)) for each in contents.exhibits],
        "changes": contents.consequences and _changes(contents.consequences),
        "columns": [{"title": title} | asdict(figures) for title, figures in evaluation.by.items()],
        "hasSubject": contents.has_subject,
        "history": [asdict(epoch) for epoch in contents.history],
        "notes": [asdict(note) for note in dict.fromkeys([*contents.notes, *evaluation.notes])],
        "edits": [asdict(edit) for edit in contents.edits],
        "relabelled": [asdict(each) for each in contents.relabelled],
        "ancestors": contents.ancestors,
        "answersByConcepts": contents.answers_by_concepts,
        "canTeach": contents.can_teach,
        "conceptsMade": contents.concepts_made,
        "onTrainingImages": evaluation.is_on_training_images,
        "conceptGroups": contents.concept_groups,
        "attributeTitles": contents.attribute_titles,
        "continuous": contents.continuous,
        "annotatedShares": None if shares is None else shares.astype(float).round(2).tolist(),
        "attributeF1": list(evaluation.f1_by_attribute.items()),
        "listedFields": Listed._fields,
    }


def _changes(consequences: Consequences) -> Json:
    """Each image is listed once, among the answers."""
    changes = asdict(consequences)
    for each in changes["classes"]:
        each |= {"now_wrong": len(each["now_wrong"]), "now_right": len(each["now_right"])}
    return changes


def _concept(concept: Concept) -> Json:
    return {
        "id": concept.id,
        "kind": concept.kind,
        "name": concept.name,
        "suggestion": concept.suggestion,
        "signature": concept.signature,
        "presence": concept.presence,
        "borderShare": concept.border_share,
        "restates": concept.restates,
        "reach": concept.reach and asdict(concept.reach),
    }


def _cooccurrence(contents: Contents) -> str:
    """Whole percentages, one byte each, as (classes, concepts)."""
    shares = np.zeros((len(contents.classes), len(contents.concepts)))
    for column, concept in enumerate(contents.concepts):
        shares[list(concept.cooccurrence), column] = list(concept.cooccurrence.values())
    return packed(np.rint(100 * shares), "u1")
