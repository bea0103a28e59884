"""The route that takes the stage's actions, and the browser that opens at the start."""

import json

import pytest
from starlette.applications import Starlette

from lodviz import server

OPTIONS = {"server.address": "localhost", "server.port": 8600, "server.sslCertFile": None}


@pytest.fixture
def post(run_async):
    def send(body, path="/_lodviz/action"):
        content, sent = body if isinstance(body, bytes) else json.dumps(body).encode(), []
        headers = [(b"content-length", b"%d" % len(content))]
        scope = {"type": "http", "method": "POST", "path": path, "headers": headers}

        async def receive():
            return {"type": "http.request", "body": content}

        async def note(message):
            sent.append(message)

        run_async(Starlette(routes=server.ROUTES)(scope, receive, note))
        return sent[0]["status"], sent[1]["body"]

    return send


def adding_a_row(tab, **changes):
    action = {"number": 1, "name": "x", "tool": "add_row", "row": None}
    return {"connection": tab.stage["connection"], "stage": tab.stage["key"], "action": action} | changes


@pytest.mark.parametrize("path", ["/_lodviz/action", "/course/lodviz/_lodviz/action"])
def test_an_action_changes_only_its_own_tab_and_is_answered_with_the_picture_and_the_address(
    visit, post, path
):
    tab, other = visit("Build"), visit("Build")
    status, body = post(adding_a_row(tab), path)
    answer = json.loads(body)
    assert (status, answer["answers"]) == (200, 1) and 'data-cell="x[6,0]"' in answer["markup"]
    assert answer["browser"]["address"]["page"] == "Build" and "tab/work" in answer["browser"]["changes"]
    assert [each.state.source.batch.tensor.lod.rows for each in (tab, other)] == [7, 6]


def test_what_is_no_action_on_a_stage_in_sight_changes_nothing(visit, post):
    tab = visit("Build")
    late = adding_a_row(tab)
    assert post(b"{")[0] == post(adding_a_row(tab, action={"number": "1"}))[0] == 400
    assert post(adding_a_row(tab, stage="x" * server.MOST_BYTES))[0] == 413
    assert (
        post(adding_a_row(tab, connection="another"))[0] == post(adding_a_row(tab, stage="another"))[0] == 409
    )
    tab.open("Timings")
    assert post(late)[0] == 409 and tab.state.source.batch.tensor.lod.rows == 6


@pytest.mark.parametrize(
    ("changes", "url"),
    [
        ({}, "http://localhost:8600/"),
        ({"server.address": "0.0.0.0", "server.sslCertFile": "cert.pem"}, "https://localhost:8600/"),
        ({"server.address": "::1", "server.baseUrlPath": "/course/"}, "http://[::1]:8600/course"),
    ],
)
def test_the_browser_is_sent_to_where_the_app_listens(changes, url):
    assert server.own_url((OPTIONS | {"server.baseUrlPath": ""} | changes).get) == url
