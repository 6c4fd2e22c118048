"""An error in words that may go to MLflow. Its own message may name files and patients."""

import ast
import errno
import os
import re
import traceback
from functools import cache
from pathlib import Path

WITHHELD = "…"
PUNCTUATION = ".,:;!?()`"


@cache
def _own_words() -> set[str]:
    """The words of Lesionboard's messages, and of the operating system's."""
    texts = [*map(os.strerror, errno.errorcode), "CUDA out of memory"]
    for path in Path(__file__).parents[1].rglob("*.py"):
        constants = (
            n.value for n in ast.walk(ast.parse(path.read_bytes())) if type(n) is ast.Constant
        )
        texts += [constant for constant in constants if isinstance(constant, str)]
    words = {word.strip(PUNCTUATION) for text in texts for word in text.split()}
    return {word for word in words if re.fullmatch(r"[A-Za-z_'-]+", word)}


def safe_cause(error: BaseException) -> str:
    """Only words that Lesionboard itself uses are kept, and none that are quoted."""
    text = re.sub(r"""(?<!\w)(['"]).*?\1(?!\w)""", WITHHELD, str(error)[:2000])
    words = [word if word.strip(PUNCTUATION) in _own_words() else WITHHELD for word in text.split()]
    # A first name may be an ordinary word too.
    kept = re.sub(rf"(?:(?:[A-Z]\w*|{WITHHELD}) )*{WITHHELD}", WITHHELD, " ".join(words))
    return f"{type(error).__name__}: {kept}".removesuffix(": ")


def safe_trace(error: BaseException) -> str:
    """Where it was raised, by module, with no path and no value."""
    frames = traceback.walk_tb(error.__traceback__)
    return "\n".join(
        f"  in {frame.f_globals.get('__name__')}.{frame.f_code.co_name}, line {line}"
        for frame, line in frames
    )
