"""A store in an S3 bucket, on AWS or a compatible server. The standard AWS_* variables configure it."""

import base64
import hashlib
import heapq
import os
import random
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, count
from operator import call
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeVar

import boto3
import botocore.session
from botocore import exceptions as boto
from botocore.config import Config
from botocore.utils import determine_content_length

from dogma_protocol.errors import BadInputError, NotFoundError, StoreError
from dogma_protocol.store.base import Store
from dogma_protocol.threads import mapped

T = TypeVar("T")

PART_BYTES = 16 << 20
RANGE_BYTES = 8 << 20
_SMALL_BYTES = 64 << 10
_MAX_PARTS = 10_000
_PARALLEL_REQUESTS = 3
_ATTEMPTS = 4
_CONFLICT = "ConditionalRequestConflict"
_FIRST_PAGE, _FULL_PAGE = 8, 1000
_BROKEN_STREAM = (boto.IncompleteReadError, boto.ReadTimeoutError, boto.ResponseStreamingError)
_CONFIG = Config(
    connect_timeout=5,
    read_timeout=30,
    retries={"mode": "standard", "total_max_attempts": _ATTEMPTS},
    max_pool_connections=32,
    tcp_keepalive=True,
    # Several compatible servers reject the default CRC32. The signature's SHA-256 guards the body.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_CHECK_KEYS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or use a profile or cloud identity."
_REMEDIES = {
    "NoSuchBucket": "Create the bucket, or correct its name or AWS_ENDPOINT_URL.",
    "AccessDenied": "Allow s3:ListBucket, GetObject, PutObject, DeleteObject and AbortMultipartUpload; "
    "with SSE-KMS, also kms:GenerateDataKey and kms:Decrypt.",
    "InvalidAccessKeyId": _CHECK_KEYS,
    "SignatureDoesNotMatch": _CHECK_KEYS,
    "ExpiredToken": "Renew the credentials.",
    "NotImplemented": "Use a store with conditional writes, such as AWS S3 or SeaweedFS 4.18 and later.",
}


def connect(signature: object = None, **settings: Any) -> Any:
    """A boto3 client. `settings` override the environment."""
    # boto3 itself reads only AWS_DEFAULT_REGION.
    settings.setdefault("region_name", os.environ.get("AWS_REGION") or None)
    try:
        # On the session, so that it holds for STS too. HTTPS_PROXY would also divert the calls to the API server.
        session, proxy = botocore.session.get_session(), os.environ.get("DOGMA_STORE_PROXY")
        session.set_default_client_config(Config(proxies={"http": proxy, "https": proxy} if proxy else None))
        config = _CONFIG.merge(Config(signature_version=signature)) if signature else _CONFIG
        client = boto3.session.Session(botocore_session=session).client("s3", config=config, **settings)
    except (boto.BotoCoreError, ValueError) as error:
        raise BadInputError(f"Cannot set up S3: {error}. Correct the AWS_* variables.") from error
    client.meta.events.register("before-sign.s3.PutObject", _send_small_bodies_at_once)
    return client


def _send_small_bodies_at_once(request: Any, **_: Any) -> None:
    """boto3 asks leave to send any body, which makes two round trips of each ledger entry."""
    if determine_content_length(request.data) <= _SMALL_BYTES:
        del request.headers["Expect"]


class S3Store(Store):
    _readers = 8

    def __init__(self, location: str, client: Any = None) -> None:
        self.bucket, *folders = location[len("s3://") :].rstrip("/").split("/")
        if not re.fullmatch(r"[\w.-]{3,255}", self.bucket, re.ASCII) or {"", ".", ".."} & set(folders):
            raise BadInputError(
                f"{location!r} is not a store. Give s3://bucket/prefix; a server goes in AWS_ENDPOINT_URL."
            )
        if self.bucket.endswith("--x-s3"):
            raise BadInputError(
                f"{self.bucket} is a directory bucket, which lists in no order, so the newest ledger entry "
                "could not be found. Use a general purpose bucket."
            )
        self.uri = "/".join([f"s3://{self.bucket}", *folders])
        self._root = "".join(f"{folder}/" for folder in folders)
        self._client = client or connect()
        # AWS lists in byte order. Servers built on folders put `a/b` before `a-b`, so we walk those.
        self._delimiter = "" if self._client.meta.endpoint_url.endswith(".amazonaws.com") else "/"

    def read(self, key: str) -> Iterator[bytes]:
        with self._explaining("read", key):
            try:
                data, response = self._read_range(key, 0)
            except boto.ClientError as error:
                if _code(error) == "NoSuchKey":
                    raise NotFoundError(f"{self.uri}/{key} is missing.") from None
                if _code(error) == "InvalidRange":  # An empty value has no first byte.
                    return
                raise
            size = int(response.get("ContentRange", "/0").rpartition("/")[2])
            starts = range(len(data), size, RANGE_BYTES)
            yield data
            rest = (partial(self._read_range, key, start, IfMatch=response["ETag"]) for start in starts)
            for data, _ in _in_parallel(rest):
                yield data

    def create(self, key: str, chunks: Iterable[bytes]) -> bool:
        # Tells our own write from a rival's with equal bytes, when the answer to it was lost.
        mark = {"writer": secrets.token_hex(16)}
        with self._explaining("write", key):
            parts = _parts(chunks)
            first, is_all = next(parts)
            if not is_all:
                return self._create_in_parts(key, chain([first], (part for part, _ in parts)), mark)
            with first:
                checksum, body = _md5(first), first.read()
            return self._commit("put_object", key, mark, Body=body, Metadata=mark, ContentMD5=checksum)

    def exists(self, key: str) -> bool:
        with self._explaining("read", key):
            try:
                # Not HEAD, whose answer has no body to tell a missing key from a missing bucket.
                self._call("get_object", key, Range="bytes=0-0")["Body"].read()
            except boto.ClientError as error:
                if _code(error) not in ("NoSuchKey", "InvalidRange"):
                    raise
                return _code(error) == "InvalidRange"
            return True

    def list(self, prefix: str) -> Iterator[str]:
        with self._explaining("list", prefix):
            for name in self._names(self._root + prefix):
                key = name.removeprefix(self._root)
                if "/." in f"/{key}":  # No key is hidden; this came along with a copied folder store.
                    continue
                if not key.endswith("/"):
                    yield key
                elif self._delimiter and key != prefix:  # Consoles mark a folder by a key of its name.
                    yield from self.list(key)

    def delete(self, key: str) -> None:
        with self._explaining("delete", key):
            self._call("delete_object", key)

    def _call(self, operation: str, key: str, **arguments: Any) -> Any:
        return getattr(self._client, operation)(Bucket=self.bucket, Key=self._root + key, **arguments)

    def _read_range(self, key: str, start: int, **conditions: str) -> tuple[bytes, Any]:
        def attempt() -> tuple[bytes, Any]:
            span = f"bytes={start}-{start + RANGE_BYTES - 1}"
            response = self._call("get_object", key, Range=span, **conditions)
            return response["Body"].read(), response

        return _retrying(attempt, lambda error: isinstance(error, _BROKEN_STREAM))

    def _create_in_parts(self, key: str, parts: Iterable[IO[bytes]], mark: dict[str, str]) -> bool:
        upload = self._call("create_multipart_upload", key, Metadata=mark)["UploadId"]

        def send(number: int, part: IO[bytes]) -> dict[str, Any]:
            with part:
                response = self._call(
                    "upload_part", key, UploadId=upload, PartNumber=number, Body=part, ContentMD5=_md5(part)
                )
            return {"PartNumber": number, "ETag": response["ETag"]}

        won = False
        try:
            sent = [*_in_parallel(partial(send, number, part) for number, part in enumerate(parts, 1))]
            won = self._commit(
                "complete_multipart_upload", key, mark, UploadId=upload, MultipartUpload={"Parts": sent}
            )
            return won
        finally:
            if not won:
                # A failure to tidy up must not hide why the upload failed.
                with suppress(boto.BotoCoreError, boto.ClientError):
                    self._call("abort_multipart_upload", key, UploadId=upload)

    def _commit(self, operation: str, key: str, mark: dict[str, str], **arguments: Any) -> bool:
        try:
            write = partial(self._call, operation, key, IfNoneMatch="*", **arguments)
            # After a conflict, an upload in parts must begin again, which is left to whoever has its bytes.
            _retrying(write, lambda error: operation == "put_object" and _code(error) == _CONFLICT)
        except boto.ClientError as error:
            # Either may be the answer to boto3's repeat of a request that had won.
            if _code(error) not in ("PreconditionFailed", "NoSuchUpload", _CONFLICT) or not self.exists(key):
                raise
            stored = self._call("head_object", key)["Metadata"]
            return mark["writer"] in stored.values()
        return True

    def _names(self, folder: str) -> Iterator[str]:
        """What is in `folder`, in byte order. The first page is short, as most callers want one key."""
        waiting: list[str] = []
        request = {"MaxKeys": _FIRST_PAGE, **({"Delimiter": "/"} if self._delimiter else {})}
        while True:
            page = self._client.list_objects_v2(Bucket=self.bucket, Prefix=folder, **request)
            names = [entry["Key"] for entry in page.get("Contents", [])]
            names += [entry["Prefix"] for entry in page.get("CommonPrefixes", [])]
            for name in names:
                heapq.heappush(waiting, name)
            # In either order that servers use, no later page holds a name below this one.
            settled = max((name.removesuffix("/") for name in names), default="")
            while waiting and (waiting[0] <= settled or not page["IsTruncated"]):
                yield heapq.heappop(waiting)
            if not page["IsTruncated"]:
                return
            request |= {"MaxKeys": _FULL_PAGE, "ContinuationToken": page["NextContinuationToken"]}

    @contextmanager
    def _explaining(self, verb: str, key: str) -> Iterator[None]:
        try:
            yield
        except (boto.BotoCoreError, boto.ClientError, OSError) as error:
            raise StoreError(f"Cannot {verb} {self.uri}/{key}: {_explain(error)}") from error


def part_bytes(number: int) -> int:
    """Parts grow, because S3 takes at most 10,000 and the length is unknown. They add up to 8 TiB."""
    return PART_BYTES << max(0, (number - 1) // 1000 - 1)


def _parts(chunks: Iterable[bytes]) -> Iterator[tuple[IO[bytes], bool]]:
    """Rewound parts, each with whether it is the last. Grown parts wait on disk, to bound memory."""
    pieces = (memoryview(chunk) for chunk in chunks if chunk)
    piece = next(pieces, None)
    for number in range(1, _MAX_PARTS + 1):
        part = SpooledTemporaryFile(PART_BYTES)  # noqa: SIM115 (whoever sends it closes it)
        while piece and (room := part_bytes(number) - part.tell()):
            part.write(piece[:room])
            piece = piece[room:] or next(pieces, None)
        part.seek(0)
        yield part, piece is None
        if piece is None:
            return
    raise StoreError("A file of 8 TiB or more does not fit in an S3 store. Split it.")


def _md5(part: IO[bytes]) -> str:
    """A bucket with Object Lock takes no write without a checksum, and this is the one that all servers know."""
    digest = hashlib.md5(usedforsecurity=False)
    while chunk := part.read(RANGE_BYTES):
        digest.update(chunk)
    part.seek(0)
    return base64.b64encode(digest.digest()).decode()


def _in_parallel(tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    return mapped(call, tasks, _PARALLEL_REQUESTS, ahead=_PARALLEL_REQUESTS)


def _retrying(attempt: Callable[[], T], is_passing: Callable[[Exception], bool]) -> T:
    """For the two failures that boto3 does not retry: a write conflict, and a body cut short."""
    failures = count(1)
    while True:
        try:
            return attempt()
        except Exception as error:
            if not is_passing(error) or (failed := next(failures)) == _ATTEMPTS:
                raise
        time.sleep(random.uniform(0.02, 0.05) * 3**failed)


def _code(error: Exception) -> str:
    return str(error.response.get("Error", {}).get("Code", "")) if isinstance(error, boto.ClientError) else ""


def _explain(error: Exception) -> str:
    if isinstance(error, boto.ClientError):
        cause = f"the server answered {_code(error)} ({error.response.get('Error', {}).get('Message')})"
        return f"{cause}. {_REMEDIES.get(_code(error), 'Try again, or check the server and AWS_REGION.')}"
    if isinstance(error, OSError) and not isinstance(error, boto.BotoCoreError):
        return f"{error.strerror or error}."
    unreachable = isinstance(error, boto.ConnectionError | boto.HTTPClientError | boto.IncompleteReadError)
    remedy = "Check the network and AWS_ENDPOINT_URL." if unreachable else _CHECK_KEYS
    return f"{str(error).rstrip('.')}. {remedy}"
