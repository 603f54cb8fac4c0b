"""Random Python loop programs against the interpreter. `python_oracle.py` also runs any range of seeds by itself."""

import pytest
from python_oracle import check_seed
from tiers import draws


@pytest.mark.parametrize("seed", range(draws(200)))
@pytest.mark.sampled(4)
def test_on_the_cpu(seed, tmp_path):
    check_seed(seed, "cpu", tmp_path)


@pytest.mark.parametrize("seed", range(draws(60)))
@pytest.mark.sampled(1)
def test_on_lanes(seed, tmp_path):
    check_seed(seed, "simt", tmp_path)
