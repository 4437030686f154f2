import fuzz
import pytest


@pytest.mark.parametrize("first", range(0, 160, 20))
def test_random_programs_match_numpy_on_the_device(first, count_launches):
    with count_launches() as counted:
        for seed in range(first, first + 20):
            report = fuzz.check(seed, 12, on_device=True)
            assert report is None, report
    assert counted.launches > 20


def test_random_programs_match_numpy_across_the_small_work_threshold():
    for seed in range(1000, 2500):
        report = fuzz.check(seed, 16, on_device=False)
        assert report is None, report
