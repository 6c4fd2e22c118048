"""The combiners that params.yaml can name. Each is imported only when it is used."""

import pkgutil
from functools import partial
from typing import Any

from lesionboard.spec import look_up

# name: (class, its fixed options), from simplest to most complex; ties in cost go to the earlier.
COMBINERS: dict[str, tuple[str, dict[str, Any]]] = {
    "soft": ("voting:SoftVote", {}),
    "rank_weighted": ("voting:RankWeightedMean", {}),
    "weighted": ("voting:WeightedVote", {}),
    "hard": ("voting:HardVote", {}),
    "weighted_hard": ("voting:WeightedVote", {"hard": True}),
    "evidence": ("evidence:DempsterShafer", {}),
    "stack_logistic": ("stacking:Stacking", {"learner": "logistic"}),
    "stack_mlp": ("stacking:Stacking", {"learner": "mlp"}),
    "stack_svm": ("stacking:Stacking", {"learner": "svm"}),
    "stack_forest": ("stacking:Stacking", {"learner": "forest"}),
    "stack_adaboost": ("stacking:Stacking", {"learner": "adaboost"}),
    "stack_lightgbm": ("boosting:LightGBMStacking", {}),
}


def create_combiner(name: str, **options: Any) -> Any:
    """Of `options`, a combiner gets those that its constructor takes."""
    found: Any = look_up(name, COMBINERS, "combiner")
    if name in COMBINERS:
        found = partial(pkgutil.resolve_name(f"{__name__}.{found[0]}"), **found[1])
    combiner = found()
    return combiner.set_params(**{k: v for k, v in options.items() if k in combiner.get_params()})
