"""`dvc exp run -S` sets only keys that params.yaml holds, so a new study lists them all."""

from collections.abc import MutableMapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from ruamel.yaml import CommentedMap

from lesionboard.study.params import UNSET, Params


def list_every_key(document: Any, params: Params) -> None:
    """A member's keys are listed as `default`, so that they still follow `defaults.KIND`."""
    for section in ("split", "trust", "ensemble", "finder"):
        if (settings := getattr(params, section)) is not None:
            for key, value in settings:
                document[section].setdefault(key, to_jsonable_python(value))
    for name, member in params.members.items():
        for section in (document["members"], document["members"][name]):
            section.fa.set_block_style()
        _list_unset(document["members"][name], member)


def _list_unset(section: MutableMapping[str, Any], settings: BaseModel) -> None:
    for key, value in settings:
        if isinstance(value, BaseModel) and isinstance(section.get(key, {}), MutableMapping):
            _list_unset(section.setdefault(key, _on_one_line()), value)
        else:
            section.setdefault(key, UNSET)


def _on_one_line() -> Any:
    section = CommentedMap()
    section.fa.set_flow_style()
    return section
