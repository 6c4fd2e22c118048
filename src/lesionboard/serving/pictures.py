"""The service's PNG answers, each with its details in a header."""

import io
import json
from typing import Any

from fastapi import Response
from PIL import Image

from lesionboard.errors import DataError
from lesionboard.explain.overlay import as_decoded, heat_layer, overlay
from lesionboard.inference.model import Model
from lesionboard.serving.uploads import Upload


def preview(upload: Upload) -> Response:
    stack = upload.stack()
    try:
        scan, guessed = upload.read(stack), False
    except DataError:  # any other fault is raised again
        scan, guessed = upload.read(stack, any_frame=True), True
    details = {
        "frame": scan.frame,
        "guessed": guessed,
        "frames": stack.count // stack.phase_count,
        "phases": stack.phase_count,
        "origin": scan.origin,
        "size": scan.pixels.shape[1::-1],
        "aspect": float(scan.aspect),
    }
    return _png(as_decoded(scan), "X-Preview", details)


def explanation(model: Model, upload: Upload, choice: Any, layer: bool) -> Response:
    from lesionboard.explain.ensemble import explain_scan

    found = explain_scan(model, upload.scan(model), choice, upload.facts(model))
    details = {
        "version": model.version,
        "frame": found.scan.frame,
        "prediction": found.prediction and found.prediction.prediction,
        "region": found.prediction and found.prediction.region,
        "methods": found.methods,
        "consistency": found.consistency,
        "features": found.features,
        "parts": found.prediction.parts if found.prediction else {},
    }
    picture = heat_layer(found.heat) if layer else overlay(found.scan, found.heat)
    return _png(picture, "X-Explanation", details)


def _png(image: Image.Image, header: str, details: dict[str, Any]) -> Response:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return Response(file.getvalue(), media_type="image/png", headers={header: json.dumps(details)})
