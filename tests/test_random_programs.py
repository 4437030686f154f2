import fuzz
import pytest
import required_warnings

PARTS = 8


@pytest.mark.parametrize("part", range(PARTS))
def test_random_programs_match_numpy_on_the_device(part, request, count_launches):
    with count_launches() as counted:
        for seed in range(part, request.config.getoption("--programs"), PARTS):
            report = fuzz.check(seed, 12, on_device=True)
            assert report is None, report
    assert counted.launches


def test_long_programs_match_numpy_in_the_interpreter(request):
    for seed in range(5 * request.config.getoption("--programs")):
        report = fuzz.check(seed, None, on_device=False)
        assert report is None, report


def test_long_programs_match_numpy_on_the_device(request, count_launches):
    with count_launches() as counted:
        for seed in range(request.config.getoption("--programs") // 12):
            report = fuzz.check(seed, None, on_device=True)
            assert report is None, report
    assert counted.launches


def test_random_programs_match_numpy_across_the_small_work_threshold(request):
    for seed in range(1000, 1000 + 10 * request.config.getoption("--programs")):
        report = fuzz.check(seed, 16, on_device=False)
        assert report is None, report


def test_a_warning_is_required_where_a_value_that_is_read_depends_on_it():
    def required(*lines):
        return required_warnings.of(["v1 = xp.zeros(3)", "v2 = xp.log(v1)", *lines])

    message = {"divide by zero encountered in log"}
    assert required() == required("v3 = v2 + 1", "del v2") == message
    assert required("del v2") == required("v2[...] = 1") == set()
    assert required("v3 = v2[:0] + 1", "del v2") == set()
