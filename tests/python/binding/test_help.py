"""What `help()` and `mock` see of the package."""

import inspect
from unittest import mock

import actorrt
import pytest


def test_the_public_functions_have_annotations_and_docstrings():
    functions = [getattr(actorrt, name) for name in actorrt.__all__]
    for function in [*filter(inspect.isroutine, functions), actorrt.Future.__await__]:
        assert function.__doc__, function
        assert function is actorrt.now or "return" in function.__annotations__, function


def test_a_mock_of_a_function_checks_its_arguments():
    with pytest.raises(TypeError):
        mock.create_autospec(actorrt.send)()
