import pytest

from tests.support.facts import fact_model


@pytest.fixture(params=[512, 0], ids=["indexed", "over budget"])
def with_model(make_service, request):
    """Builds a service on the scripted fact model, and returns both."""

    def build(memorize_config=None, *, settings=None, **script):
        llm = fact_model(**script)
        database = {"index_budget_mb": request.param}
        arguments = {"memorize_config": memorize_config, "database_config": database}
        return make_service(llm=llm, **arguments, **(settings or {})), llm

    return build
