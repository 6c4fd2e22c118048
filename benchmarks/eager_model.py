"""The peer in serving.py: the same bundle as an MLflow model that runs its networks in eager PyTorch."""

from pathlib import Path

import mlflow

from lesionboard.inference.model import Model
from lesionboard.learners.networks.device import TorchEngine


class Eager(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        self.model = Model(Path(context.artifacts["bundle"]))
        self.model.engine = TorchEngine(self.model.engine.blobs)
        self.model.warm_up()

    def predict(self, context, model_input, params=None):
        return [
            self.model.predict(row.image, mask=row["mask"]).probabilities
            for _, row in model_input.iterrows()
        ]


mlflow.models.set_model(Eager())
