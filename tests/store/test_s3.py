"""What only S3 can get wrong. Faults are injected between a real client and the real server."""

import io
import os
from types import SimpleNamespace

import pytest
from botocore.awsrequest import AWSResponse
from botocore.response import StreamingBody

from dogma_protocol.errors import BadInputError, StoreError
from dogma_protocol.store import countdown, open_store
from dogma_protocol.store.s3 import PART_BYTES, S3Store, connect, part_bytes
from dogma_protocol.trees import MAX_BYTES
from tests.faults.proxy import Proxy
from tests.infrastructure.processes import free_ports

WRITES = [("PutObject", 100), ("CompleteMultipartUpload", PART_BYTES + 1)]
OPERATIONS = {
    "find": lambda store: store.find("key"),
    "exists": lambda store: store.exists("key"),
    "list": lambda store: list(store.list("folder/")),
    "create": lambda store: store.create("key", [b"x"]),
    "delete": lambda store: store.delete("key"),
}


@pytest.fixture
def client(s3_server):
    with s3_server.activated():
        yield connect()


@pytest.fixture
def store(s3_server, client):
    return S3Store(s3_server.location(), client)


def answer(client, operation, status, code, times):
    """Answers the next requests in the server's place. Returns the answers still to give."""
    body = f"<Error><Code>{code}</Code><Message>injected</Message></Error>".encode()
    left = [AWSResponse("", status, {}, SimpleNamespace(stream=lambda: [body])) for _ in range(times)]
    client.meta.events.register(f"before-send.s3.{operation}", lambda **_: left.pop() if left else None)
    return left


def uploads_in_progress(store, client):
    uploads = client.list_multipart_uploads(Bucket=store.bucket).get("Uploads", [])
    return [upload for upload in uploads if store.uri.rpartition("/")[2] in upload["Key"]]


def test_the_standard_variables_are_all_that_it_needs(s3_server, client):
    location = s3_server.location()
    assert open_store(f"{location}/").create("key", [b"x"])
    assert s3_server.store(location).get("key") == b"x"
    assert open_store(f"s3://{s3_server.bucket}").get(f"{location.rpartition('/')[2]}/key") == b"x"


@pytest.mark.parametrize(
    "location", ["s3://", "s3:///x", "s3://host:9000/x", "s3://bucket/a//b", "s3://bucket/../b"]
)
def test_a_malformed_location_is_refused(location):
    with pytest.raises(BadInputError, match="s3://bucket/prefix"):
        open_store(location)


def test_an_endpoint_without_a_scheme_is_refused(client):
    os.environ["AWS_ENDPOINT_URL"] = "127.0.0.1"
    with pytest.raises(BadInputError, match="Invalid endpoint"):
        open_store("s3://bucket")


def test_a_server_that_ignores_if_none_match_is_refused(store, client):
    client.meta.events.register(
        "before-parameter-build.s3.PutObject", lambda params, **_: params.pop("IfNoneMatch")
    )
    with pytest.raises(StoreError, match="ignores If-None-Match"):
        store.require_create_only()


@pytest.mark.parametrize(("operation", "size"), WRITES)
def test_a_write_whose_answer_was_lost_still_counts_as_won(store, client, operation, size):
    statuses = []

    def repeat_once(response, **_):
        statuses.append(response[0].status_code)
        return 0 if len(statuses) == 1 else None

    client.meta.events.register_first(f"needs-retry.s3.{operation}", repeat_once)
    assert store.create("key", [b"x" * size])
    assert len(statuses) == 2 and statuses[0] == 200
    assert store.get("key") == b"x" * size


def test_a_conflict_is_retried(store, client):
    left = answer(client, "PutObject", 409, "ConditionalRequestConflict", times=1)
    assert store.create("key", [b"x"])
    assert (not left, store.get("key")) == (True, b"x")


def test_after_a_conflict_an_upload_in_parts_begins_again(store, client):
    answer(client, "CompleteMultipartUpload", 409, "ConditionalRequestConflict", times=1)
    with pytest.raises(StoreError, match="ConditionalRequestConflict"):
        store.create("key", [bytes(PART_BYTES + 1)])
    assert not uploads_in_progress(store, client)
    assert store.create("key", [bytes(PART_BYTES + 1)])


def test_every_write_carries_the_checksum_that_object_lock_demands(store, client):
    sent = []
    for operation in ("PutObject", "UploadPart"):
        client.meta.events.register(
            f"before-send.s3.{operation}", lambda request, **_: sent.append(request.headers)
        )
    for size in (1, PART_BYTES + 1):
        assert store.create(str(size), [bytes(size)])
    assert ["Content-MD5" in headers for headers in sent] == [True] * 3
    assert ["Expect" in headers for headers in sent[:2]] == [False, True], "a small one takes one round trip"


def test_a_directory_bucket_is_refused(client):
    with pytest.raises(BadInputError, match="lists in no order"):
        S3Store("s3://models--use1-az4--x-s3/dogma", client)


def test_the_store_is_reached_through_its_proxy(s3_server, monkeypatch):
    with s3_server.activated(), Proxy(s3_server.endpoint) as proxy:
        monkeypatch.setenv("DOGMA_STORE_PROXY", proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        proxy.arm("delay")
        assert open_store(s3_server.location()).create("key", [b"x"])
    assert proxy.injected == {"delay": 1}


def test_endless_conflict_is_an_error_and_not_a_lost_race(store, client):
    answer(client, "PutObject", 409, "ConditionalRequestConflict", times=100)
    with pytest.raises(StoreError, match="ConditionalRequestConflict"):
        store.create("key", [b"x"])


def test_an_upload_that_the_server_dropped_is_an_error_and_not_a_lost_race(store, client):
    answer(client, "CompleteMultipartUpload", 404, "NoSuchUpload", times=1)
    with pytest.raises(StoreError, match="NoSuchUpload"):
        store.create("key", [bytes(PART_BYTES + 1)])


def test_a_failed_or_beaten_upload_leaves_no_parts_behind(store, client):
    def chunks():
        yield bytes(PART_BYTES + 1)
        assert uploads_in_progress(store, client)
        yield b"x"

    answer(client, "UploadPart", 403, "AccessDenied", times=1)
    with pytest.raises(StoreError, match="AccessDenied"):
        store.create("key", chunks())
    store.create("key", [b"first"])
    assert not store.create("key", chunks())
    assert not uploads_in_progress(store, client)


def test_a_download_cut_short_goes_on_from_that_range(store, client):
    value, ranges = os.urandom(PART_BYTES + 1), []
    store.create("key", [value])

    def cut_the_second(parsed, **_):
        ranges.append(parsed["ContentRange"])
        if len(ranges) == 2:
            parsed["Body"] = StreamingBody(io.BytesIO(parsed["Body"].read()[:-1]), parsed["ContentLength"])

    client.meta.events.register("after-call.s3.GetObject", cut_the_second)
    assert store.get("key") == value
    assert (len(ranges), len(set(ranges))) == (4, 3)


def test_parts_that_outgrow_memory_arrive_whole(store, monkeypatch):
    monkeypatch.setattr("dogma_protocol.store.s3.part_bytes", lambda number: PART_BYTES + number)
    value = os.urandom(PART_BYTES + 100)
    assert store.create("key", [value])
    assert store.get("key") == value


def test_ten_thousand_legal_parts_hold_the_largest_tree():
    sizes = [part_bytes(number) for number in range(1, 10_001)]
    assert min(sizes) >= 5 << 20 and max(sizes) <= 5 << 30 and sum(sizes) > MAX_BYTES


def test_the_first_key_does_not_cost_a_whole_listing(store, client):
    for number in range(100):
        store.create(f"ledger/{countdown(number)}", [b"x"])
    listed = []
    client.meta.events.register(
        "after-call.s3", lambda parsed, **_: listed.extend(parsed.get("Contents", []))
    )
    assert next(store.list("ledger/")) == f"ledger/{countdown(99)}"
    assert 1 <= len(listed) <= 10


@pytest.mark.parametrize("delimiter", ["/", ""], ids=["by folder", "flat, as on AWS"])
def test_a_listing_skips_what_consoles_and_file_managers_leave(store, client, delimiter):
    store._delimiter = delimiter
    keys = [f"ledger/{countdown(number)}" for number in range(1010, 990, -1)]
    for key in [*keys, "ledger/.DS_Store", "ledger/000/", "ledger/999/.DS_Store"]:
        client.put_object(Bucket=store.bucket, Key=f"{store.uri.rpartition('/')[2]}/{key}", Body=b"")
    assert list(store.list("ledger/")) == keys


@pytest.mark.parametrize("operation", ["find", "exists", "list"])
def test_a_missing_bucket_is_never_taken_for_an_empty_store(client, operation):
    with pytest.raises(StoreError, match=r"NoSuchBucket.*Create the bucket"):
        OPERATIONS[operation](open_store("s3://no-such-bucket/prefix"))


@pytest.mark.parametrize("operation", OPERATIONS)
def test_wrong_keys_are_never_taken_for_an_empty_store(s3_server, client, operation):
    os.environ["AWS_SECRET_ACCESS_KEY"] = "wrong"
    with pytest.raises(StoreError, match=r"SignatureDoesNotMatch.*AWS_SECRET_ACCESS_KEY"):
        OPERATIONS[operation](open_store(s3_server.location()))


def test_without_credentials_it_says_where_they_go(s3_server, client):
    del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
    with pytest.raises(StoreError, match=r"Unable to locate credentials.*AWS_ACCESS_KEY_ID"):
        open_store(s3_server.location()).find("key")


def test_a_server_that_is_down_is_named(client, monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    os.environ["AWS_ENDPOINT_URL"] = endpoint = f"http://127.0.0.1:{free_ports(1)[0]}"
    with pytest.raises(StoreError, match=rf"{endpoint}.*Check the network"):
        open_store("s3://bucket").find("key")
