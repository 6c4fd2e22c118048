"""Lets stages depend on what DVC cannot see: code, libraries, precision, weights and key order."""

import json
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from lesionboard.learners.networks.provenance import training_precision, weights_hash
from lesionboard.tracking.location import study_home
from lesionboard.versioning import study_code

# DVC ignores the order of a mapping's keys, but in these the order affects the result.
ORDERED = ("members", "data.train", "data.external", "ensemble.fixed")


def run(root: Path) -> None:
    # This runs every time, so it does without the schema, whose imports are slow.
    text, cache = (root / "params.yaml").read_text("utf-8", "replace"), root / ".cache"
    try:
        params = YAML(typ="safe").load(text)
    except YAMLError, RecursionError:
        params = None  # the next stage says what is wrong
    facts = {
        "code": study_code(text),
        "precision": training_precision(cache),
        "weights": _weights(root, params),
        # DVC refuses to depend on a key that an earlier release's params.yaml lacks.
        "finder": repr(params.get("finder", {})) if isinstance(params, dict) else None,
        "order": {key: list(map(str, _section(params, key))) for key in ORDERED},
    }
    (root / "outputs").mkdir(exist_ok=True)
    (root / "outputs" / "code.txt").write_text(json.dumps(facts, indent=1))


def _weights(root: Path, params: Any) -> dict[str, str] | None:
    if not (isinstance(params, dict) and (folder := params.get("weights_dir"))):
        return None
    home = study_home(root)
    folder = home / Path(str(folder)).expanduser()
    # All of them, since the plan may use a backbone that params.yaml does not name.
    backbones = sorted(path.stem for path in folder.glob("*.safetensors"))
    return {name: weights_hash(str(folder), name, home / ".cache") for name in backbones}


def _section(params: Any, key: str) -> dict[Any, Any]:
    for part in key.split("."):
        params = params.get(part) if isinstance(params, dict) else None
    return params if isinstance(params, dict) else {}
