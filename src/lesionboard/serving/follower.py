"""Keeping the served model in step with its alias."""

import logging
import threading

from lesionboard.inference.model import Model
from lesionboard.lifecycle.models import Watched

POLL_SECONDS = 1.0
RETRY_POLLS = 30  # before a version that failed is tried again

log = logging.getLogger("uvicorn.error")


class Follower:
    """`model` is replaced only by one that has loaded and answered, so no request ever fails for it."""

    def __init__(self, watched: Watched) -> None:
        self.watched = watched
        self.model = self._ready(watched.current())
        self.stopped = threading.Event()
        self._last_failure = ""

    def _ready(self, version: str) -> Model:
        model = self.watched.load(version)
        model.warm_up()
        return model

    def follow(self) -> None:
        broken, polls_left = None, 0
        while not self.stopped.wait(POLL_SECONDS):
            polls_left -= 1
            version = None
            try:
                version = self.watched.current()
                if version != self.model.version and (version != broken or polls_left <= 0):
                    self.model = self._ready(version)
                    log.info("Now serving version %s", version)
            except Exception as error:  # whatever went wrong, the old model still works
                broken, polls_left = version, RETRY_POLLS
                if str(error) != self._last_failure:
                    log.warning("Still serving version %s: %s", self.model.version, error)
                self._last_failure = str(error)
