import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from antehoc.evaluation.intervals import auc_interval, lead, share_interval
from antehoc.evaluation.metrics import average_precisions


def test_a_share_gets_wilsons_interval_and_is_never_certain():
    assert share_interval(np.arange(100) < 80, np.arange(100)) == pytest.approx((0.711, 0.867), abs=0.002)
    assert share_interval(np.ones(20, bool), np.arange(20)) == pytest.approx((0.839, 1), abs=0.002)


def test_intervals_cover_the_truth_also_where_images_come_in_groups():
    rng, groups, covered = np.random.default_rng(0), np.arange(400) // 10, []
    for _ in range(300):
        hits = rng.random(400) < rng.beta(1.6, 0.4, 40)[groups]
        covered.append(
            [
                low <= 0.8 <= high
                for low, high in (share_interval(hits, each) for each in (groups, np.arange(400)))
            ]
        )
    by_group, by_image = np.mean(covered, 0)
    assert 0.91 < by_group < 0.99 and by_image < 0.8


def test_the_aucs_interval_covers_the_truth():
    rng, is_positive = np.random.default_rng(0), np.arange(200) < 50
    intervals = [
        auc_interval(rng.normal(size=200) + is_positive, is_positive, np.arange(200)) for _ in range(300)
    ]
    assert 0.92 < np.mean([low <= 0.760 <= high for low, high in intervals]) < 0.99


@pytest.mark.parametrize(("images", "is_clear"), [(3, False), (12, True)])
def test_a_lead_of_three_images_is_no_win(images, is_clear):
    assert lead(np.arange(500) < 400 + images, np.arange(500) < 400, np.arange(500)).is_clear == is_clear


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=2, max_size=30))
def test_average_precision_is_scikit_learns_also_with_ties(pairs):
    scores, truth = (np.array(column) for column in zip(*[*pairs, (3, True)], strict=True))
    [found] = average_precisions(scores[:, None].astype(float), truth[:, None])(np.ones(len(scores)))
    assert found == pytest.approx(average_precision_score(truth, scores))
