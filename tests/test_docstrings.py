"""Each public name documents its parameters and has an example, which runs if it needs no data."""

import doctest
import inspect
import re

import numpy as np
import pytest

import lesionboard
from lesionboard import extend
from lesionboard.inference.answers import Prediction
from lesionboard.inference.model import Model

EXTENSIONS = {name: getattr(extend, name) for name in extend.__all__}
API = [getattr(lesionboard, name) for name in lesionboard.__all__]
PUBLIC = [*filter(inspect.isfunction, API), Model, Model.predict, Prediction, *EXTENSIONS.values()]

pytestmark = pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__qualname__)


def test_every_parameter_is_documented(public):
    # A class may leave its inherited fields to its base class. A source's `kind` is a constant.
    owners = public.__mro__ if inspect.isclass(public) else [public]
    text = "\n".join(inspect.cleandoc(owner.__doc__ or "") for owner in owners)
    documented = set(re.findall(r"^\**(\w+)(?: : .*)?\n    \S", text, re.MULTILINE))
    implied = {"self", "kind"} if public.__name__.endswith("Source") else {"self"}
    assert set(inspect.signature(public).parameters) - implied - documented == set()


def test_there_is_an_example_and_it_runs(public):
    assert "Examples\n--------\n>>> " in inspect.cleandoc(public.__doc__)
    names = EXTENSIONS | {"np": np, "lesionboard": lesionboard, "__name__": "example"}
    test = doctest.DocTestParser().get_doctest(public.__doc__, names, public.__name__, None, 0)
    for example in test.examples:  # also those that are skipped for lack of data
        compile(example.source, public.__name__, "exec")
    assert doctest.DocTestRunner().run(test).failed == 0
