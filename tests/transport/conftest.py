from tests.service.conftest import pipeline, state  # noqa: F401
