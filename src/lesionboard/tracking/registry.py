"""Versions and aliases. MLflow's registry is the one authority, so a change in its UI counts."""

import json
import tempfile
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from shutil import rmtree
from typing import Any

from mlflow.exceptions import MlflowException

from lesionboard.errors import ModelError
from lesionboard.inference.model import Model
from lesionboard.tracking.champion import read_champions, write_champion
from lesionboard.tracking.packaging import BUNDLE_IN_MODEL
from lesionboard.tracking.sketch import share_test_cases
from lesionboard.tracking.store import Store, every_page

CHAMPION, CHALLENGER = "champion", "challenger"
HISTORY_TAG = "lesionboard.champions"
# Set until the version has an alias, so that an interrupted registration can finish.
ALIAS_PENDING_TAG = "lesionboard.unoffered"
# PostgreSQL holds 5,000 characters of a description, and of a registered model's tag.
MAX_DESCRIPTION = 5000
HISTORY_KEPT = 500
ABOUT = (
    "A Lesionboard ensemble, for research. `champion` is the version that is served, and `challenger` "
    "the newest other. Each version's description is its model card."
)
HOW_TO_CHOOSE = (
    "choose one with `lesionboard promote --version N`; `lesionboard models` lists the versions"
)


@dataclass
class Version:
    version: str
    aliases: list[str]
    run_id: str
    source: str
    card: str
    tags: dict[str, str]


class Registry:
    def __init__(self, store: Store, name: str) -> None:
        self.store, self.client, self.name = store, store.client, name

    def _registered(self) -> Any:
        try:
            return self.client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def aliases(self) -> dict[str, str]:
        registered = self._registered()
        return {alias: str(v) for alias, v in registered.aliases.items()} if registered else {}

    def versions(self) -> list[Version]:
        """Oldest first."""
        search = partial(self.client.search_model_versions, f"name = '{self.name}'")
        aliases, found = self.aliases(), every_page(search)
        return [_version(each, aliases) for each in sorted(found, key=lambda v: int(v.version))]

    def get(self, reference: str) -> Version:
        """By alias or number."""
        aliases = self.aliases()
        number = aliases.get(reference, reference)
        try:
            if number.isdecimal():
                return _version(self.client.get_model_version(self.name, number), aliases)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
        if reference == CHAMPION and self.versions():
            raise ModelError(f"{self.name} has no champion: {HOW_TO_CHOOSE}")
        raise ModelError(
            f"{self.name} has no version {reference!r}: `lesionboard run` registers one, "
            "and `lesionboard models` lists them"
        )

    def card(self, version: Version) -> str:
        """Its model card, with what has happened since it was registered."""
        lines = [
            version.card,
            f"Version {version.version}. {version.tags.get('promotion', '')}".strip(),
        ]
        if version.tags.get("test_hash"):
            count = sum(share_test_cases(version.tags, other.tags) for other in self.versions())
            lines.append(f"\nVersions scored on these test cases by now: {count}.")
        return "\n".join(lines) + "\n"

    def load(self, reference: str) -> Model:
        version, scratch = self.get(reference), Path(tempfile.mkdtemp(prefix="lesionboard-"))
        try:
            folder = self.store.download(f"{version.source}/{BUNDLE_IN_MODEL}", scratch)
            model = Model(folder, self.name, version.version)
        except BaseException:
            rmtree(scratch)
            raise
        weakref.finalize(model, rmtree, scratch, ignore_errors=True)
        return model

    def add(self, run: str, card: str, tags: Mapping[str, str]) -> str:
        """A version of the model in the run's artifacts."""
        if not self._registered():
            self.client.create_registered_model(self.name, description=ABOUT)
        artifacts = self.client.get_run(run).info.artifact_uri
        self.store.flush(artifacts)  # or a power cut could leave a version without its files
        source = f"{artifacts}/model"
        return str(
            self.client.create_model_version(
                self.name,
                source,
                run,
                {**tags, ALIAS_PENDING_TAG: "true"},
                description=card[:MAX_DESCRIPTION],
            ).version
        )

    def is_untouched(self) -> bool:
        """Whether no version has an alias, and there has never been a champion."""
        return not (self.aliases() or self._champion_history())

    def assign_alias(self, version: str, *, may_promote: bool = False) -> None:
        """Make it the challenger, or the champion if `may_promote` and there never was one."""
        if may_promote and not self._champion_history():
            self.set_champion(version)
        elif self.aliases().get(CHAMPION) != version:
            self._write_history(self._champion_history())
            self.client.set_registered_model_alias(self.name, CHALLENGER, version)
        self.client.delete_model_version_tag(self.name, version, ALIAS_PENDING_TAG)

    def set_champion(self, version: str, reason: str | None = None) -> None:
        history = self._champion_history()
        if reason:
            self.client.set_model_version_tag(self.name, version, "promotion", reason)
        self._move_champion(version, history)

    def roll_back(self) -> str:
        *earlier, current = self._champion_history() or [""]
        alive = {version.version for version in self.versions()} - {current}
        while earlier and earlier[-1] not in alive:
            earlier.pop()
        if not earlier:
            raise ModelError(
                f"{self.name} has no earlier champion: choose one with `lesionboard promote`"
            )
        self._move_champion(earlier[-1], earlier[:-1])
        return earlier[-1]

    def _move_champion(self, version: str, before: list[str]) -> None:
        self.client.set_registered_model_alias(self.name, CHAMPION, version)
        self._write_history([*before, version])
        if self.aliases().get(CHALLENGER) == version:
            self.client.delete_registered_model_alias(self.name, CHALLENGER)
        if self.name in (read_champions(self.store.folder) or {}):
            self.record_champion()

    def record_champion(self) -> None:
        """Bring the study's record up to date, unless this registry never had a champion."""
        if champion := self.aliases().get(CHAMPION):
            write_champion(self.store.folder, self.name, self.get(champion).tags.get("bundle"))
        elif self._champion_history():
            write_champion(self.store.folder, self.name, None)

    def _champion_history(self) -> list[str]:
        """The past champions in order, ending with the current one, even if it was set in MLflow's UI."""
        registered = self._registered()
        history = json.loads(registered.tags.get(HISTORY_TAG, "[]")) if registered else []
        champion = self.aliases().get(CHAMPION)
        return [*history, champion] if champion and history[-1:] != [champion] else history

    def _write_history(self, history: list[str]) -> None:
        self.client.set_registered_model_tag(
            self.name, HISTORY_TAG, json.dumps(history[-HISTORY_KEPT:])
        )


def _version(found: Any, aliases: dict[str, str]) -> Version:
    number = str(found.version)
    own = sorted(alias for alias, version in aliases.items() if version == number)
    return Version(
        number, own, found.run_id, found.source, found.description or "", dict(found.tags)
    )
