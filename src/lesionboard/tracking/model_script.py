"""MLflow stores this file with each version and runs it, so what it imports must never move."""

import mlflow

from lesionboard.tracking.pyfunc import BundleModel

mlflow.models.set_model(BundleModel())
