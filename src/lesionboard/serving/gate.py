"""What a request must pass before its body is read: key, host, origin, size and load."""

import asyncio
import hmac
import time
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 512 * 2**20  # an uncompressed colour loop of 300 frames takes over 400 MB
MAX_IN_FLIGHT = 32
# An upload's deadline is this grace period, plus a second for each so many bytes received.
GRACE_SECONDS, SLOWEST_BYTES_A_SECOND = 10, 2**17
SILENT_SECONDS = 30
OPEN_PATHS = ("/", "/docs", "/health", "/openapi.json")
PAGE_ASSETS, DOCS_ASSETS = "/static", "/docs/static"
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
TOO_LARGE = f"The request is past the limit of {MAX_BODY // 2**20} MiB: send fewer or smaller files"


class Gate:
    def __init__(
        self, app: ASGIApp, api_key: str | None, hosts: tuple[str, ...], registry: CollectorRegistry
    ) -> None:
        self.app, self.api_key, self.hosts = app, api_key, hosts
        self.in_flight = 0
        self.requests = Counter(
            "lesionboard_requests", "Requests", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "lesionboard_request_seconds", "Time to answer", ["route"], registry=registry
        )

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        is_asset = scope["path"].startswith((f"{PAGE_ASSETS}/", f"{DOCS_ASSETS}/"))
        if self.api_key and not (is_asset or scope["path"] in OPEN_PATHS):
            given = headers.get("x-api-key") or headers.get("authorization", "").removeprefix(
                "Bearer "
            )
            if not hmac.compare_digest(given.encode("latin-1"), self.api_key.encode()):
                return _error(
                    401,
                    "Send the API key as X-API-Key or as a bearer token",
                    {"WWW-Authenticate": "Bearer"},
                )
        # With no API key, checking the host prevents DNS rebinding.
        if self.hosts and _host_name(headers.get("host", "")) not in self.hosts:
            return _error(400, "Unknown Host header: use localhost, or set LESIONBOARD_API_KEY")
        if not self.api_key and scope["method"] == "POST" and _is_cross_origin(headers):
            return _error(403, "Another site's page may not post here: set LESIONBOARD_API_KEY")
        if int(headers.get("content-length", 0)) > MAX_BODY:
            return _error(413, TOO_LARGE, {"Connection": "close"})
        if scope["method"] == "POST" and self.in_flight >= MAX_IN_FLIGHT:
            return _error(503, "The service is busy: try again shortly", {"Retry-After": "1"})
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status, received = time.perf_counter(), 500, 0

        async def receive_within_limits() -> Message:
            nonlocal received
            allowed = GRACE_SECONDS + received / SLOWEST_BYTES_A_SECOND
            left = allowed - (time.perf_counter() - started)
            try:
                async with asyncio.timeout(min(left, SILENT_SECONDS)):
                    message = await receive()
            except TimeoutError as error:
                raise HTTPException(
                    408, "The upload is too slow: send it again", {"Connection": "close"}
                ) from error
            received += len(message.get("body", b""))
            if received > MAX_BODY:  # a chunked body declares no length
                raise HTTPException(413, TOO_LARGE)
            return message

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        refusal = self._refusal(scope)
        works = refusal is None and scope["method"] == "POST"
        self.in_flight += works
        try:
            await (refusal or self.app)(scope, receive_within_limits, send_noting_status)
        finally:
            self.in_flight -= works
            route = getattr(scope.get("route"), "path", "other")  # never the caller's own text
            self.requests.labels(route, status).inc()
            self.seconds.labels(route).observe(time.perf_counter() - started)


def _is_cross_origin(headers: Headers) -> bool:
    """Whether a browser sent the request from another origin. Other clients send no origin."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _host_name(header: str) -> str | None:
    try:
        return urlsplit(f"//{header}").hostname
    except ValueError:
        return None


def _error(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, headers)
