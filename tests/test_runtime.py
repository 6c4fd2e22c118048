import gc
import sys

import pytest
from builders import command

from lesionboard.runtime import collector_paused


@pytest.mark.parametrize(
    "module", ["stages.train", "stages.evaluate", "stages.report", "explain.ensemble"]
)
def test_it_starts_without_the_slow_libraries(module):
    script = f"import sys, lesionboard.{module}; print(*sys.modules)"
    loaded = set(command(sys.executable, "-c", script).stdout.split())
    assert "numpy" in loaded and not loaded & {"torch", "sklearn", "mlflow"}


def test_a_pause_with_no_import_freezes_nothing_and_ends_even_on_an_error():
    frozen = gc.get_freeze_count()
    with pytest.raises(KeyError), collector_paused():
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled() and gc.get_freeze_count() <= frozen
