import pytest

from tests.support.browser import Visitor, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser, embedded_server):
    """Open a browser profile. The test fails if any of its pages had a fault."""
    visitors = []

    def new_visitor(**options):
        visitors.append(Visitor(browser, embedded_server.url, **options))
        return visitors[-1]

    yield new_visitor
    for visitor in visitors:
        visitor.page.context.close()
    assert [fault for visitor in visitors for fault in visitor.faults] == []
