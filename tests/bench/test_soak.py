import pytest

from tests.bench.report import BenchmarkFailure
from tests.bench.soak import check_levels


def test_only_what_keeps_growing_fails_the_soak():
    samples = [{"filling": min(second, 30), "sawtooth": 20 + second % 10} for second in range(90)]
    assert check_levels(samples)["filling"] == [14.5, 30, 30]
    with pytest.raises(BenchmarkFailure, match=r"did not level off: leaking$"):
        check_levels([sample | {"leaking": second / 4} for second, sample in enumerate(samples)])
