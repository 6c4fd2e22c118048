"""Asking a model hub for weights, with a local server in its place."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from builders import TINY, command

LOAD = f"""
from lesionboard.learners.networks.catalogue import create_network
create_network({TINY!r}, 32, True, None)
"""


def test_a_timeout_that_means_never_still_connects(tmp_path):
    asked = []

    class Empty(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Empty) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        variables = dict.fromkeys(("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"), str(10**9))
        variables |= {
            "HF_ENDPOINT": f"http://localhost:{hub.server_port}",
            "HF_HOME": str(tmp_path),
        }
        failed = command(sys.executable, "-c", LOAD, ok=False, **variables)
        hub.shutdown()
    assert asked and TINY in asked[0] and "Cannot load the weights" in failed.stderr
