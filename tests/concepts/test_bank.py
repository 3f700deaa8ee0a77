from hypothesis import given, settings
from hypothesis import strategies as st

from antehoc.concepts.bank import NEW, Concepts
from antehoc.concepts.concept import Concept
from antehoc.concepts.corrections import Correction


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 12), unique=True), st.integers(0, 5), st.integers(0, 12))
def test_new_concepts_get_ids_that_no_concept_has_or_had(kept, new, made):
    old = [Concept(f"c{number}") for number in kept]
    numbered, made_now = Concepts([*old, *[NEW] * new]).numbered(made)
    assert list(numbered[: len(old)]) == old
    assert len(set(numbered.ids)) == len(old) + new
    assert all(made < int(key[1:]) <= made_now for key in numbered.ids[len(old) :])


def test_corrections_find_their_concepts_by_id_wherever_those_stand():
    corrections = [
        Correction("c7", ban=True),
        Correction("wings", forbid=("cat",)),
        Correction("gone", ban=True),
    ]
    concepts = Concepts([Concept("wings", "given"), Concept("c2"), Concept("c7")])
    barred = concepts.barred(corrections, ["bat", "cat"])
    assert barred.tolist() == [[False, False, True], [True, False, True]]
    assert (Concepts(concepts[::-1]).barred(corrections, ["bat", "cat"]) == barred[:, ::-1]).all()
