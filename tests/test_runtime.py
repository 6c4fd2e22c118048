import gc
import sys

import grimp
import pytest
from builders import ROOT, command

from lesionboard.runtime import collector_paused
from lesionboard.versioning import TRAINING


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


def test_training_is_fingerprinted_by_the_code_that_it_runs_and_not_by_explanations():
    graph = grimp.build_graph("lesionboard")
    used = graph.find_upstream_modules("lesionboard.members", as_package=True)
    assert not [name for name in used if name.split(".")[1:2] in (["explain"], ["diagnostics"])]
    assert all((ROOT / "src/lesionboard" / part).exists() for part in TRAINING)
    assert not any(part.startswith(("explain", "diagnostics")) for part in TRAINING)
