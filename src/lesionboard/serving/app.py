"""The routes."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, Form, HTTPException, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import APIKeyHeader, HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    ProcessCollector,
    generate_latest,
)

from lesionboard.data.decode import is_mask
from lesionboard.errors import DataError, LimitError
from lesionboard.inference.answers import Prediction
from lesionboard.inference.model import Model
from lesionboard.runtime import cores
from lesionboard.serving import pictures
from lesionboard.serving.follower import Follower
from lesionboard.serving.gate import DOCS_ASSETS, PAGE_ASSETS, Gate
from lesionboard.serving.monitor import Monitor
from lesionboard.serving.schemas import (
    Answer,
    Batch,
    ExaminationAnswer,
    Failure,
    FileRole,
    Health,
    ModelFacts,
    can_explain,
)
from lesionboard.serving.uploads import Upload, Uploads, one_case
from lesionboard.version import __version__

MAX_WORKERS = 4
STATIC = Path(__file__).with_name("static")
PAGE_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"
ABOUT = (
    "Research software, not a medical device. If the service was started with LESIONBOARD_API_KEY, "
    "press Authorize and give that key: routes with a padlock need it."
)
# These describe the key in the schema. The gate checks it, before any upload is read.
KEY_SCHEMES = (
    APIKeyHeader(
        name="X-API-Key", description="The value of LESIONBOARD_API_KEY", auto_error=False
    ),
    HTTPBearer(description="The same key, as a bearer token", auto_error=False),
)
FAILURES: dict[Any, Any] = {
    status: {"model": Failure} for status in (400, 401, 403, 408, 413, 422, 503)
}
PICTURE: dict[Any, Any] = {200: {"content": {"image/png": {}}}} | {
    status: {"description": "Refused", "content": {"application/json": {}}} for status in FAILURES
}


class _Assets(StaticFiles):
    """Browsers must ask each time, or an upgrade could mix old scripts with new."""

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers["Cache-Control"] = "no-cache"
        return response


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
    app = FastAPIOffline(
        title="Lesionboard",
        description=ABOUT,
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        static_url=DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None},
    )
    keyed = APIRouter(dependencies=[Depends(scheme) for scheme in KEY_SCHEMES])
    app.add_middleware(Gate, api_key=api_key, hosts=hosts, registry=metrics)
    _name_causes(app)

    async def work[T](function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.wrap_future(workers.submit(function, *arguments))

    def classify(model: Model, upload: Upload) -> Prediction:
        facts = upload.facts(model)
        lesion, prediction = model.most_suspicious(model.inputs(upload.scan(model)), facts)
        monitor.note(model, lesion.scan, prediction)
        return prediction

    def answer(model: Model, upload: Upload) -> Answer:
        return Answer.of(model, classify(model, upload))

    @keyed.post("/predict", responses=FAILURES)
    async def predict(upload: Annotated[Upload, Depends(one_case)]) -> Answer:
        """Classify one case."""
        return await work(answer, follower.model, upload)

    @keyed.post("/predict/batch", responses=FAILURES)
    async def predict_batch(uploads: Annotated[Uploads, Depends()]) -> Batch:
        """Classify several cases. Give each other field once for every image, in order, or not at all."""
        model, results = follower.model, list[Answer | Failure]()
        for upload in uploads.each():
            try:
                results.append(await work(answer, model, upload))
            except DataError as error:
                results.append(Failure(detail=str(error)))
        return Batch(results=results)

    @keyed.post("/predict/examination", responses=FAILURES)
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

    @keyed.post("/explain", response_class=Response, responses=PICTURE)
    async def explain(
        upload: Annotated[Upload, Depends(one_case)],
        map: Annotated[Literal["highest_mass", "weighted"], Form()] = "highest_mass",
        layer: Annotated[bool, Form(description="The map alone, on a transparent ground")] = False,
    ) -> Response:
        """The attention overlay, as PNG. The header X-Explanation holds its details, as JSON."""
        if not can_explain():
            raise HTTPException(
                404, "This installation cannot explain: it needs the extra `explain`"
            )
        return await work(pictures.explanation, follower.model, upload, map, layer)

    @keyed.post("/preview", response_class=Response, responses=PICTURE)
    async def preview(upload: Annotated[Upload, Depends(one_case)]) -> Response:
        """The image as decoded, as PNG. The header X-Preview holds its place in the file, as JSON."""
        return await work(pictures.preview, upload)

    @keyed.post("/identify", responses=FAILURES)
    async def identify(file: UploadFile) -> FileRole:
        """Whether a file looks like an image or a mask."""
        return FileRole(role="mask" if await work(lambda: is_mask(file.file.read())) else "image")

    @keyed.get("/model")
    async def model() -> ModelFacts:
        return ModelFacts.of(follower.model)

    @app.get("/health")
    async def health() -> Health:
        """The service listens only once a model is ready."""
        return Health(status="ready")

    @keyed.get(
        "/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}}
    )
    async def prometheus() -> Response:
        return Response(
            await asyncio.to_thread(generate_latest, metrics), media_type=CONTENT_TYPE_LATEST
        )

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(STATIC / "page.html", headers={"Content-Security-Policy": PAGE_POLICY})

    app.include_router(keyed)
    app.mount(PAGE_ASSETS, _Assets(directory=STATIC))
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
