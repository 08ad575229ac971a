from importlib.util import find_spec

import pytest

MASKS = ["test_awkward_models.py", "test_interfaces.py", "test_masks.py", "test_replacement.py"]
collect_ignore = [] if find_spec("torch") else MASKS


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
