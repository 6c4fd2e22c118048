"""The routes."""

import asyncio
import io
import json
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Depends, FastAPI, Form, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from PIL import Image
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    ProcessCollector,
    generate_latest,
)

from lesionboard.errors import DataError, LimitError
from lesionboard.explain.overlay import overlay
from lesionboard.inference.answers import Prediction
from lesionboard.inference.model import Model
from lesionboard.runtime import cores
from lesionboard.serving.follower import Follower
from lesionboard.serving.gate import Gate
from lesionboard.serving.monitor import Monitor
from lesionboard.serving.schemas import (
    Answer,
    Batch,
    ExaminationAnswer,
    Failure,
    Health,
    ModelFacts,
)
from lesionboard.serving.uploads import Upload, Uploads, one_case
from lesionboard.version import __version__

T = TypeVar("T")
MAX_WORKERS = 4
STATIC = Path(__file__).parent
PAGE_POLICY = (
    "default-src 'self'; img-src blob: data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
)
FAILURES: dict[Any, Any] = {
    status: {"model": Failure} for status in (400, 401, 403, 408, 413, 422, 503)
}
PICTURE: dict[Any, Any] = {200: {"content": {"image/png": {}}}} | {
    status: {"description": "Refused", "content": {"application/json": {}}} for status in FAILURES
}


def create_app(
    follower: Follower, api_key: str | None = None, hosts: tuple[str, ...] = ()
) -> FastAPI:
    workers, metrics = ThreadPoolExecutor(min(MAX_WORKERS, cores() + 1)), CollectorRegistry()
    ProcessCollector(registry=metrics)
    monitor = Monitor(metrics)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        threading.Thread(target=follower.follow, daemon=True).start()
        yield
        follower.stopped.set()
        workers.shutdown()

    # FastAPI's own docs pages load scripts from the internet.
    app = FastAPI(
        title="Lesionboard", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None
    )
    app.add_middleware(Gate, api_key=api_key, hosts=hosts, registry=metrics)
    _name_causes(app)

    async def work(function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.wrap_future(workers.submit(function, *arguments))

    def classify(model: Model, upload: Upload) -> Prediction:
        facts = upload.facts(model)
        lesion, prediction = model.most_suspicious(model.inputs(upload.scan(model)), facts)
        monitor.note(model, lesion.scan, prediction)
        return prediction

    def answer(model: Model, upload: Upload) -> Answer:
        return Answer.of(model, classify(model, upload))

    @app.post("/predict", responses=FAILURES)
    async def predict(upload: Annotated[Upload, Depends(one_case)]) -> Answer:
        """Classify one case."""
        return await work(answer, follower.model, upload)

    @app.post("/predict/batch", responses=FAILURES)
    async def predict_batch(uploads: Annotated[Uploads, Depends()]) -> Batch:
        """Classify several cases. Give each other field once for every image, in order, or not at all."""
        model, results = follower.model, list[Answer | Failure]()
        for upload in uploads.each():
            try:
                results.append(await work(answer, model, upload))
            except DataError as error:
                results.append(Failure(detail=str(error)))
        return Batch(results=results)

    @app.post("/predict/examination", responses=FAILURES)
    async def predict_examination(uploads: Annotated[Uploads, Depends()]) -> ExaminationAnswer:
        """One answer for the views, phases or slices of a lesion. Fields are as for a batch, but
        `clinical` may be given once.
        """
        if len(uploads.clinical) == 1:
            uploads.clinical *= len(uploads.image)
        model, images = follower.model, []
        for number, upload in enumerate(uploads.each(), 1):
            try:
                images.append(await work(classify, model, upload))
            except DataError as error:
                raise type(error)(f"image {number}: {error}") from error
        return ExaminationAnswer.of(model, await work(model.combine, images))

    @app.post("/explain", response_class=Response, responses=PICTURE)
    async def explain(
        upload: Annotated[Upload, Depends(one_case)],
        map: Annotated[Literal["highest_mass", "weighted"], Form()] = "highest_mass",
    ) -> Response:
        """The attention overlay, as PNG. The header X-Explanation holds its details, as JSON."""
        if not find_spec("timm"):
            raise HTTPException(
                404, "This installation cannot explain: it needs the extra `explain`"
            )
        return await work(_explanation, follower.model, upload, map)

    @app.post("/preview", response_class=Response, responses=PICTURE)
    async def preview(upload: Annotated[Upload, Depends(one_case)]) -> Response:
        """The image as decoded, as PNG. The header X-Preview holds its frame and origin, as JSON."""
        return await work(_preview, upload)

    @app.get("/model")
    async def model() -> ModelFacts:
        return ModelFacts.of(follower.model)

    @app.get("/health")
    async def health() -> Health:
        """The service listens only once a model is ready."""
        return Health(status="ready")

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def prometheus() -> Response:
        return Response(
            await asyncio.to_thread(generate_latest, metrics), media_type=CONTENT_TYPE_LATEST
        )

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(STATIC / "page.html", headers={"Content-Security-Policy": PAGE_POLICY})

    @app.get("/page.js", include_in_schema=False)
    async def script() -> FileResponse:
        return FileResponse(STATIC / "page.js")

    @app.get("/examination.js", include_in_schema=False)
    async def examination_script() -> FileResponse:
        return FileResponse(STATIC / "examination.js")

    return app


def _name_causes(app: FastAPI) -> None:
    @app.exception_handler(DataError)
    async def bad_case(_: Request, error: DataError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 413 if isinstance(error, LimitError) else 422)

    @app.exception_handler(RequestValidationError)
    async def bad_field(_: Request, error: RequestValidationError) -> JSONResponse:
        causes = [
            f"`{'.'.join(map(str, fault['loc'][1:2]))}`: {fault['msg']}" for fault in error.errors()
        ]
        return JSONResponse({"detail": "; ".join(causes[:5])}, 422)


def _png(image: Image.Image, header: str, details: dict[str, Any]) -> Response:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return Response(file.getvalue(), media_type="image/png", headers={header: json.dumps(details)})


def _preview(upload: Upload) -> Response:
    scan = upload.scan()
    return _png(overlay(scan), "X-Preview", {"frame": scan.frame, "origin": scan.origin})


def _explanation(model: Model, upload: Upload, choice: Any) -> Response:
    from lesionboard.explain.ensemble import explain_scan

    scan = upload.scan(model)
    found = explain_scan(model, scan, choice, upload.facts(model))
    details = {
        "prediction": found.prediction and found.prediction.prediction,
        "region": found.prediction and found.prediction.region,
        "methods": found.methods,
        "consistency": found.consistency,
        "features": found.features,
        "parts": found.prediction.parts if found.prediction else {},
    }
    return _png(overlay(found.scan, found.heat), "X-Explanation", details)
