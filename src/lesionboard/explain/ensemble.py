"""Explaining an ensemble's answer for one case."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lesionboard.data.case import Scan
from lesionboard.data.clinical import Facts
from lesionboard.explain.attention import attention, normalised
from lesionboard.explain.consistency import consistency
from lesionboard.explain.drivers import driving_features
from lesionboard.explain.tissue_map import tumour_map
from lesionboard.inference.answers import Prediction
from lesionboard.inference.model import Model
from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.sources.predictor import Predictor

MapChoice = Literal["highest_mass", "weighted"]


@dataclass
class Explanation:
    scan: Scan  # of the lesion that the prediction is for
    prediction: Prediction | None  # None for a tumour map
    heat: np.ndarray | None  # None when no member has a network
    methods: dict[str, str]  # for each member behind the map
    consistency: float | None
    features: dict[str, dict[str, float]]  # by member, the named features that drove it


def explain_scan(
    model: Model, scan: Scan, choice: MapChoice = "highest_mass", facts: Facts | None = None
) -> Explanation:
    """Explain one case. A member's mass is its out-of-fold accuracy times its probability for the
    answer.
    """
    if window := model.manifest.tissue_window:
        heat_map = tumour_map(model, scan, window)
        return Explanation(scan, None, heat_map, {model.name: "tumour probability"}, None, {})
    inputs, prediction = model.most_suspicious(model.inputs(scan), facts)
    scan = inputs.scan
    members = model.manifest.answering("given" if prediction.region == "given" else "alone").members
    targets = {member.name: _target(model, inputs, member, prediction) for member in members}
    masses = {
        m.name: m.accuracy * prediction.members[m.name][prediction.prediction] for m in members
    }
    heats, methods = [], {}
    for member in sorted(members, key=lambda member: -masses[member.name]):
        if found := attention(inputs, member.replicas, targets[member.name]):
            heats.append(masses[member.name] * found.heat)
            methods[member.name] = found.method
            if choice == "highest_mass":
                break
    heat = normalised(np.sum(heats, axis=0)) if heats else None
    drivers = {
        member.name: driving_features(inputs, member.replicas[0], targets[member.name])
        for member in members
    }
    if prediction.region == "none" and model.manifest.finder:
        scan = scan.alone()  # the best guess is not reported as a lesion
    return Explanation(
        scan=scan,
        prediction=prediction,
        heat=heat,
        methods=methods,
        consistency=None if heat is None or scan.mask is None else consistency(heat, scan.mask),
        features={name: features for name, features in drivers.items() if features},
    )


def _target(model: Model, inputs: Inputs, member: Predictor, prediction: Prediction) -> int:
    """The predicted class among the member's own. If it knows no normal class, its own choice."""
    known, shares = list(model.classes), member.replicas[0].predict(inputs)
    if len(shares) < len(known):
        known = [name for name in known if name != model.manifest.normal_class]
    return (
        known.index(prediction.prediction)
        if prediction.prediction in known
        else int(shares.argmax())
    )
