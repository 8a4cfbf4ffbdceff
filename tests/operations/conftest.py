from tests.scenarios.conftest import chat, group  # noqa: F401
