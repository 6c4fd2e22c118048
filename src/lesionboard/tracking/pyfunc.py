"""The MLflow model: a thin wrapper round the bundle."""

import base64
import binascii
from pathlib import Path
from typing import Any

import mlflow
import pandas
from mlflow.exceptions import MlflowException

from lesionboard.data.readers.boxes import parse_box, parse_click
from lesionboard.data.readers.sheets import parse_spacing
from lesionboard.errors import DataError
from lesionboard.inference.model import Model


def _content(cell: Any) -> bytes:
    """A file's bytes, which some request formats leave in base64. Never a path."""
    try:
        return base64.b64decode(
            b"".join((cell.encode() if isinstance(cell, str) else cell).split()), validate=True
        )
    except binascii.Error:
        return cell.encode() if isinstance(cell, str) else bytes(cell)


class BundleModel(mlflow.pyfunc.PythonModel):  # type: ignore[name-defined]
    def load_context(self, context: Any) -> None:
        self.model = Model(Path(context.artifacts["bundle"]))

    def predict(
        self, context: Any, model_input: pandas.DataFrame, params: Any = None
    ) -> pandas.DataFrame:
        try:
            return pandas.DataFrame([self._row(row.dropna()) for _, row in model_input.iterrows()])
        except DataError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error

    def _row(self, row: Any) -> dict[str, Any]:
        corners = row.get("box", "").split(",")
        return self.model.predict(
            _content(row["image"]),
            mask=_content(row["mask"]) if "mask" in row else None,
            box=parse_box(corners),
            click=parse_click(row.get("click", "")),
            frame=int(row["frame"]) if "frame" in row else None,
            mask_label=row.get("mask_label"),
            phase=int(row["phase"]) if "phase" in row else None,
            spacing=parse_spacing(str(row.get("spacing", ""))),
        ).row()
