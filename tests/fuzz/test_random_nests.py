"""The automatic schedules against the interpreter."""

import pytest
from random_nests import check_seed
from tiers import draws


@pytest.mark.parametrize("seed", range(draws(160)))
@pytest.mark.sampled(6)
def test_scheduled_nests_agree_with_the_interpreter(seed, tmp_path):
    check_seed(seed, tmp_path)
