import pytest
import servers

import transom


@pytest.fixture(scope="session")
def pg():
    """Its text is not in the order of its bytes, and its time is not UTC."""
    locale = ("--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en-US")
    with servers.postgresql("log_statement=all", "timezone=Asia/Tokyo", locale=locale) as server:
        yield server


@pytest.fixture(scope="session")
def my():
    with servers.mariadb("--general-log=1") as server:
        yield server


@pytest.fixture(scope="session")
def lite():
    with servers.sqlite() as server:
        yield server


@pytest.fixture(params=["pg", "my", "lite"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def db(pg, my, lite):
    """A session that has all three, and may move rows into each."""
    session = transom.connect()
    for server in (pg, my, lite):
        session.attach(server.name, server.url, allow_movement=True)
    return session
