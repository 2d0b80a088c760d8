"""The real command, in a process of its own, over loopback."""

import json
import math
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.server.support import PREFIX, post
from tests.support import ANA, texts

pytestmark = pytest.mark.slow

JSON = {"Content-Type": "application/json"}
FILTER = {"query": "refund", **ANA}


def test_a_pair_is_added_reviewed_ranked_and_forgotten(server, user):
    agent = {"agent_name": user["user_id"]}
    best, other = (
        post(server, "/conversations", 201, query=query, response="Ask us.", **user, **agent)
        for query in ("How do I get a refund?", "Where is my parcel?")
    )
    assert post(server, "/conversations/list", pending=True, **user)["total"] == 2
    for pair, verdict in [(best, {"corrected_response": "七天内。", "share": True}), (other, {})]:
        route = f"/conversations/{pair['memory_id']}/review"
        assert "memory_id" in post(server, route, 404, quality_score=1, user_id="ben")["detail"]
        assert post(server, route, quality_score=0.9, **verdict, **user)["expert_verified"]
    assert post(server, "/conversations/list", pending=True, **user)["total"] == 0

    asking = {"query": "I want my money back", "preset": "similarity", **agent}
    mine = post(server, "/conversations/smart-filter", **asking, **user)["memories"]
    [theirs] = post(server, "/conversations/smart-filter", **asking, user_id="ben")["memories"]
    assert [memory["response"] for memory in mine] == ["七天内。", "Ask us."]
    assert (theirs["memory_id"], theirs["user_id"]) == (best["memory_id"], None)

    assert post(server, "/forget", where=user, ids=[best["memory_id"]]) == {"removed": 1}
    assert post(server, "/conversations/smart-filter", **asking, user_id="ben") == {"memories": []}


def test_messages_are_memorized_retrieved_listed_and_forgotten(server, user):
    said = ["I am allergic to peanuts.", "I live in Lisbon.", "My bike is red."]
    messages = [said[0], {"role": "user", "content": said[1]}, ["user", said[2]]]
    assert texts(post(server, "/memorize", messages=messages, user=user)) == said

    found = post(
        server, "/retrieve", queries="What food can't I eat?", where=user, item={"top_k": 1}
    )
    page = post(server, "/list", where=user, offset=1, limit=1)
    assert texts(found) == said[:1]
    assert (texts(page["results"]), page["total"]) == (said[1:2], 3)
    assert post(server, "/list", where=user, layer="resources")["total"] == 1
    assert post(server, "/retrieve", queries="peanuts", where={"user_id": 7})["items"] == []

    assert post(server, "/forget", where=user, ids=[]) == {"removed": 0}
    assert post(server, "/forget", where=user) == {"removed": 3}


@pytest.mark.parametrize(
    ("route", "body", "named"),
    [
        ("/conversations/smart-filter", {"query": "refund"}, "user_id"),
        ("/conversations/smart-filter", FILTER | {"user_id": None}, "^user_id: [^;]*$"),
        ("/conversations/smart-filter", FILTER | {"limit": 1001}, "limit"),
        ("/conversations/smart-filter", FILTER | {"time_weight": math.nan}, "time_weight"),
        ("/conversations/smart-filter", FILTER | {"factors": {}}, "factors"),
        ("/conversations/smart-filter", FILTER | {"preset": "recency", "time_weight": 1}, "preset"),
        ("/conversations/smart-filter", FILTER | {"\ud800": 1}, "unknown key"),
        ("/conversations/smart-filter", FILTER | {"user_id": "\ud800"}, "user_id"),
        ("/conversations", FILTER | {"response": "A", "created_at": "soon"}, "created_at"),
        ("/conversations/x/review", ANA | {"quality_score": 95}, "quality_score"),
        ("/memorize", {"messages": [{"role": "user"}], "user": ANA}, "content"),
        ("/memorize", {"messages": ["Hi"] * 1001, "user": ANA}, "messages.*1000"),
        ("/memorize", {"messages": "Hi", "user": ANA, "modality": "image"}, "modality"),
        ("/memorize", {"messages": "Hi", "user": {"user_id__in": ["ana"]}}, "user_id__in"),
        ("/retrieve", {"queries": "Hi", "where": ANA, "max_rounds": 6}, "max_rounds"),
        ("/retrieve", {"queries": "Hi", "where": ANA, "method": "llm"}, "method"),
        ("/retrieve", {"queries": "Hi", "where": ANA, "item": {"top_k": 1001}}, "item.top_k"),
        ("/retrieve", {"queries": "Hi", "where": ANA, "config": {}}, "config"),
        ("/retrieve", {"queries": "Hi", "where": "ALL_SCOPES"}, "where"),
        ("/list", {"where": {}}, "user_id"),
        ("/list", {"where": ANA | {"agent_id": None}}, "agent_id"),
        ("/forget", {"where": ANA, "ids": None}, "ids"),
        ("/forget", {"where": ANA, "id": ["x"]}, "'id'"),
        ("/forget", [], "body"),
    ],
)
def test_bad_input_gets_a_422_that_names_the_field(server, route, body, named):
    response = server.post(PREFIX + route, content=json.dumps(body), headers=JSON)
    assert response.status_code == 422
    assert re.search(named, response.json()["detail"])


@pytest.mark.parametrize("depth", [300, 900, 100_000])
def test_deeply_nested_json_is_a_4xx(server, depth):
    body = '{"user": {"user_id": "ana"}, "messages": {"role": ' + "[" * depth + "]" * depth + "}}"
    assert server.post(PREFIX + "/memorize", content=body, headers=JSON).is_client_error


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b'{"limit": ' + b"9" * 5000 + b"}"])
def test_broken_json_is_a_4xx_that_names_the_body(server, body):
    response = server.post(PREFIX + "/list", content=body, headers=JSON)
    assert response.is_client_error
    assert "body" in response.json()["detail"]


def test_half_an_emoji_is_stored_and_returned(server, user):
    for route, body in [
        ("/memorize", {"messages": "Nice \ud83d", "user": user}),
        ("/retrieve", {"queries": "Nice \ud83d", "where": user}),
    ]:
        response = server.post(PREFIX + route, content=json.dumps(body), headers=JSON)
        assert texts(response.json()) == ["Nice \ufffd"]


def test_no_route_reads_a_file(server, user, tmp_path):
    (file := tmp_path / "notes.txt").write_text("The safe's code is 1234.")
    assert (
        "resource_url"
        in post(server, "/memorize", 422, resource_url=str(file), user=user)["detail"]
    )
    stored = post(server, "/memorize", messages=str(file), modality="document", user=user)
    assert texts(stored) == [str(file)]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_over_a_mebibyte_is_refused(server, user, chunked):
    body = json.dumps({"messages": ["word " * 110_000] * 2, "user": user}).encode()
    content = iter([body]) if chunked else body
    assert server.post(PREFIX + "/memorize", content=content, headers=JSON).status_code == 413
    assert post(server, "/list", where=user)["total"] == 0


def test_a_foreign_host_header_or_a_form_post_is_refused(server):
    body = json.dumps({"where": ANA})
    for headers, status in [
        (JSON | {"Host": "shop.test"}, 400),
        ({"Content-Type": "text/plain"}, 415),
    ]:
        assert server.post(PREFIX + "/list", content=body, headers=headers).status_code == status


def test_the_docs_page_loads_only_the_servers_own_files(server):
    links = re.findall(r'(?:src|href)="([^"]+)"', server.get("/docs").text)
    assert len(links) >= 2
    assert all(re.match(r"/\w", link) and server.get(link).is_success for link in links)
    assert f"{PREFIX}/conversations/smart-filter" in server.get("/openapi.json").json()["paths"]


def test_with_a_token_concurrent_writes_outlive_a_kill(serving, tmp_path):
    said = [f"Note number {n}." for n in range(32)]
    with serving(tmp_path, MEMU_TOKEN="secret") as server, ThreadPoolExecutor(32) as pool:
        assert server.get("/health").json() == {"status": "ok"}
        post(server, "/list", 401, where=ANA)
        server.headers["Authorization"] = "Bearer secret"
        thread = {"user": ANA, "conversation_id": "c"}
        list(pool.map(lambda text: post(server, "/memorize", messages=text, **thread), said))
    with serving(tmp_path) as server:
        assert sorted(texts(post(server, "/list", where=ANA)["results"])) == sorted(said)


def test_schemathesis_finds_no_server_error(server, tmp_path):
    command = [
        Path(sys.executable).with_name("st"),
        "run",
        str(server.base_url.join("/openapi.json")),
    ]
    command += ["--checks", "not_a_server_error,response_schema_conformance"]
    command += ["--phases", "examples,fuzzing", "--seed", "7", "--max-examples", "25"]
    command += ["--suppress-health-check", "all", "--generation-database", "none"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Tested: 17" in run.stdout


def test_it_serves_when_the_platform_asks_for_several_workers(serving, tmp_path):
    with serving(tmp_path, WEB_CONCURRENCY="2") as server:
        assert server.get("/health").json() == {"status": "ok"}
