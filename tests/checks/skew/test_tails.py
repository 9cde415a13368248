import pytest
from scipy import stats

from schemaops.engine.stats import tails


@pytest.mark.parametrize("freedom", [1, 2, 7.5, 300, 5000])
@pytest.mark.parametrize("times", [0.01, 0.9, 1.05, 1.3, 4])
def test_chi_squared_agrees_with_scipy(freedom, times):
    expected = stats.chi2.sf(freedom * times, freedom)
    assert tails.chi_squared_tail(freedom * times, freedom) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("hits", [0, 1, 29, 30, 31, 90, 300])
def test_fishers_test_agrees_with_scipy(hits):
    for other in (0, 5, 300, 3000):
        expected = stats.hypergeom.sf(hits - 1, 3300, hits + other, 300)
        assert tails.fisher_tail(hits, 300, other, 3000) == pytest.approx(expected)


@pytest.mark.parametrize("counts", [(6, 300, 0, 3000), (9, 15, 3, 150), (200, 300, 1500, 3000)])
def test_share_scores_stay_close_to_the_exact_test(counts):
    exact = tails.normal_threshold(tails.fisher_tail(*counts))
    assert tails.share_scores(*counts) == pytest.approx(exact, abs=0.2)
    assert tails.share_scores(*counts[2:], *counts[:2]) == pytest.approx(-exact, abs=0.2)
