"""Starting the service."""

import ipaddress

import uvicorn

from lesionboard.errors import ParamsError
from lesionboard.lifecycle.models import watch
from lesionboard.serving.app import create_app
from lesionboard.serving.follower import Follower
from lesionboard.serving.gate import LOOPBACK_NAMES


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def serve(model: str, host: str, port: int, api_key: str | None) -> None:
    if not api_key and not _is_loopback(host):
        raise ParamsError(
            f"On {host}, other machines could call the service: set LESIONBOARD_API_KEY"
        )
    app = create_app(Follower(watch(model)), api_key, () if api_key else (*LOOPBACK_NAMES, host))
    uvicorn.run(app, host=host, port=port, access_log=False)
