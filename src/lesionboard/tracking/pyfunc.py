"""The MLflow model: a thin wrapper round the bundle."""

import base64
import binascii
from pathlib import Path
from typing import Any

import mlflow
import pandas
from mlflow.exceptions import MlflowException

from lesionboard.data.people import Row, examinations
from lesionboard.data.readers.boxes import parse_box, parse_click
from lesionboard.data.readers.sheets import parse_spacing
from lesionboard.data.table import is_missing, tidy
from lesionboard.errors import DataError
from lesionboard.inference.answers import Prediction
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
            return pandas.DataFrame(self._rows([row.dropna() for _, row in model_input.iterrows()]))
        except DataError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error

    def _rows(self, given: list[Any]) -> list[dict[str, Any]]:
        predictions = list(map(self._predict, given))
        rows = [prediction.row() for prediction in predictions]
        groups, doubts = examinations(
            [
                Row(_lesion_key(row), prediction.evidence.view)
                for row, prediction in zip(given, predictions, strict=True)
            ]
        )
        for doubt in doubts:
            raise DataError(doubt)
        for group in groups:
            joint = self.model.combine([predictions[index] for index in group]).row()
            for index in group:
                rows[index] |= joint
        return rows

    def _predict(self, row: Any) -> Prediction:
        return self.model.predict(
            _content(row["image"]),
            mask=_content(row["mask"]) if "mask" in row else None,
            box=parse_box(row.get("box", "").split(",")),
            click=parse_click(row.get("click", "")),
            frame=int(row["frame"]) if "frame" in row else None,
            mask_label=row.get("mask_label"),
            phase=int(row["phase"]) if "phase" in row else None,
            spacing=parse_spacing(str(row.get("spacing", ""))),
            view=row.get("view"),
            clinical={name: row.get(name) for name in self.model.manifest.variables},
        )


def _lesion_key(row: Any) -> tuple[str, str] | None:
    patient, lesion = (tidy(str(row.get(name, ""))).casefold() for name in ("patient", "lesion"))
    return None if is_missing(lesion) else (patient, lesion)
