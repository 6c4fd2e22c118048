"""Tasks that look inside the first fold's members, for the report. They use no test case."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from lesionboard.inference.costs import inference_ms
from lesionboard.inference.sources.predictor import side_by_side
from lesionboard.members.base import Fitted, Member
from lesionboard.members.features import each_case, read_source
from lesionboard.members.job import Fold, Job
from lesionboard.members.network import NetworkMember
from lesionboard.members.rows import Rows
from lesionboard.members.texture import Texture
from lesionboard.members.workspace import Workspace
from lesionboard.runtime import evenly_spaced
from lesionboard.tasks.task import Task
from lesionboard.versioning import code_hash

ATTENTION_CASES = 16
RANKED_FEATURES = 20
PLOTTED_CASES = 600


@cache
def _own_code() -> str:
    """A hash of the diagnostics' code, which a task's fingerprint does not otherwise cover."""
    return code_hash("diagnostics", "explain")


def attention_task(job: Job, members: Mapping[str, Member], name: str, fit: Task) -> Task | None:
    """Scores the attention of a member with a network, if there are masks to score it against."""
    member, fold = members[name], job.folds[0]
    parts = [member, *(members[used] for used in member.uses)]
    networks = [part for part in parts if isinstance(part, NetworkMember)]
    if not networks or any(case.region != "mask" for case in fold.held_cases):
        return None
    ms = sum(inference_ms(network.stages(job)) * network.view.max_inputs for network in networks)
    seconds = 1 + ATTENTION_CASES * (30 + 2 * ms) / 1000
    return job.task(_score_attention, fit, fold, _own_code(), seconds=seconds)


def _score_attention(work: Workspace, out: Path, fit: Path, fold: Fold, _code: str) -> None:
    from lesionboard.explain.attention import attention
    from lesionboard.explain.consistency import consistency
    from lesionboard.explain.overlay import overlay

    replica = Fitted.read(fit).replica
    cases = evenly_spaced(fold.held_cases, ATTENTION_CASES)
    network = next(source for source in replica.sources if source.runs_network)
    scores: list[float] = []
    for inputs in each_case(work, network, cases):
        found = attention(inputs, [replica], int(replica.predict(inputs).argmax()))
        assert found is not None and inputs.scan.mask is not None
        scores.append(consistency(found.heat, inputs.scan.mask))
        for name, extreme in (("best", max(scores)), ("worst", min(scores))):
            if scores[-1] == extreme:
                overlay(inputs.scan, found.heat, longest_side=320).save(out / f"{name}.jpg")
    (out / "scores.json").write_text(json.dumps(scores))


def texture_task(job: Job, members: Mapping[str, Member], positions: np.ndarray) -> Task | None:
    """Ranks the first texture member's features, and sets them against the first network's.

    `positions` are those of the job's cases among all training cases.
    """
    fold = job.folds[0]
    texture = next((member for member in members.values() if isinstance(member, Texture)), None)
    network = next(
        (member for member in members.values() if isinstance(member, NetworkMember)), None
    )
    if not (texture and network):
        return None
    features = texture.in_fold(fold).features(job.without_folds(), fold)
    sources, shards = [f.source for f in features], [f.shards for f in features]
    deep = network.in_fold(fold).features(job.without_folds(), fold)[0].shards
    return job.task(
        _compare_features, sources, shards, deep, fold, positions.tolist(), _own_code(), seconds=2
    )


def _compare_features(
    work: Workspace,
    out: Path,
    sources: list[Path],
    shards: list[list[Path]],
    deep: list[Path],
    fold: Fold,
    positions: list[int],
    _code: str,
) -> None:
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import scale

    from lesionboard.learners.selection import information_gain

    def per_case(tables: list[Rows], cases: np.ndarray) -> np.ndarray:
        means = [
            side_by_side([table.case(case) for table in tables]).mean(axis=0) for case in cases
        ]
        return np.array(means, np.float64)

    names = [name for folder in sources for name in read_source(folder).names()]
    tables = [Rows(folders) for folders in shards]
    gains = information_gain(per_case(tables, fold.training), fold.labels)
    shown = evenly_spaced(fold.held, PLOTTED_CASES)
    texture, embedding = scale(per_case(tables, shown)), scale(per_case([Rows(deep)], shown))
    correlation = np.abs(texture.T @ embedding).max(axis=1) / len(shown)
    best = np.argsort(-gains, kind="stable")[:RANKED_FEATURES]
    planes = {"texture": texture, "deep": embedding} if len(shown) > 2 else {}
    result = {
        "ranking": [[names[i], float(gains[i]), float(correlation[i])] for i in best],
        "cases": [positions[case] for case in shown],
        "planes": {k: PCA(2, random_state=0).fit_transform(x).tolist() for k, x in planes.items()},
    }
    (out / "features.json").write_text(json.dumps(result))
