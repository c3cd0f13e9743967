"""Strict imitations of Google Cloud Storage and Azure Blob Storage, after their REST references.

Each has one bucket, "data". The vendors' own SDKs are tested against them too.
"""

import base64
import hashlib
import hmac
import itertools
import json
import re
import threading
import time
from dataclasses import dataclass
from email.utils import formatdate
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from servers import Reply, Server

from blazarr.storage import RemoteStore

PAGE = 7  # names in one page of a listing


@dataclass
class Blob:
    data: bytes
    metadata: dict
    generation: int
    etag: str
    written: float


class Refusal(Exception):
    def __init__(self, status, code):
        self.status, self.code = status, code


def element(name, *children):
    return f"<{name}>{''.join(children)}</{name}>"


class Cloud(Server):
    """`is_valid_token` judges bearer tokens, and `is_public` allows reading without any."""

    def __init__(self):
        self.blobs = {}
        self.is_public = False
        self.is_valid_token = "good-token".__eq__
        self._generations = itertools.count(1_700_000_000_000_000)
        self._turn = threading.Lock()
        super().__init__()

    def connect(self, folder="root", **options):
        return RemoteStore(f"{self.scheme}://data/{folder}", self.options | options)

    def put(self, name, data, request=None):
        headers = request.headers.items() if request else ()
        metadata = {key: value for key, value in headers if "-meta-" in key.lower()}
        generation = next(self._generations)
        blob = Blob(data, metadata, generation, self.etag_for(data, generation), time.time())
        self.blobs[name] = blob
        return blob

    def answer(self, request):
        query = dict(parse_qsl(request.query, keep_blank_values=True))
        try:
            with self._turn:
                return self.serve(request, query)
        except Refusal as refusal:
            body = element("Error", element("Code", refusal.code), element("Message", "No.\nId: 1"))
            head = '\ufeff<?xml version="1.0" encoding="utf-8"?>'
            headers = {"x-ms-error-code": refusal.code, "Content-Type": "application/xml"}
            return Reply(refusal.status, headers, (head + body).encode())

    def describe(self, blob):
        modified = formatdate(blob.written, usegmt=True)
        return {"ETag": blob.etag, "Last-Modified": modified} | blob.metadata

    def download(self, request, blob, wanted):
        headers, size = self.describe(blob), len(blob.data)
        if request.headers["If-Match"] not in (None, blob.etag):
            raise Refusal(412, self.condition_failed)
        if request.headers["If-None-Match"] == blob.etag:
            return Reply(304, headers)
        if not wanted:
            return Reply(200, headers, blob.data)
        first, last = re.fullmatch(r"bytes=(\d*)-(\d*)", wanted).groups()
        start = int(first) if first else max(size - int(last), 0)
        end = min(int(last) + 1, size) if first and last else size
        if start >= end:
            raise Refusal(416, "InvalidRange")
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        return Reply(206, headers, blob.data[start:end])

    def page(self, query, after):
        """The names of one page, and the last of them if more follow."""
        prefix, names = query.get("prefix", ""), set()
        for name in filter(lambda name: name.startswith(prefix), self.blobs):
            cut = name.find("/", len(prefix)) if query.get("delimiter") else -1
            names.add(name[: cut + 1] if cut >= 0 else name)
        names = [name for name in sorted(names) if name > bytes.fromhex(after).decode()]
        return names[:PAGE], names[PAGE - 1].encode().hex() if len(names) > PAGE else ""


class Google(Cloud):
    """The XML API, and what Google's SDK needs of the JSON API to upload and download."""

    scheme, condition_failed = "gs", "PreconditionFailed"

    def __init__(self):
        self.uploads = {}
        super().__init__()
        self.options = {"endpoint_url": self.url, "token": "good-token"}

    def etag_for(self, data, generation):
        return f'"{hashlib.md5(data).hexdigest()}"'

    def describe(self, blob):
        return super().describe(blob) | {"x-goog-generation": blob.generation}

    def find(self, name):
        if name not in self.blobs:
            raise Refusal(404, "NoSuchKey")
        return self.blobs[name]

    def serve(self, request, query):
        login = request.headers["Authorization"]
        if login and not self.is_valid_token(login.removeprefix("Bearer ")):
            raise Refusal(401, "AuthenticationRequired")
        if not login and not (self.is_public and request.method == "GET"):
            raise Refusal(403, "AccessDenied")
        if any(name.lower().startswith("x-amz-") for name in request.headers):
            raise Refusal(400, "ExcessHeaderValues")
        if "/storage/v1/b/" in request.path:
            return self.serve_json(request)
        _, bucket, name = (request.path + "/" * (request.path.count("/") < 2)).split("/", 2)
        if bucket != "data":
            raise Refusal(404, "NoSuchBucket")
        if not name:
            return self.listing(request, query)
        if request.method == "GET":
            return self.download(request, self.find(name), request.headers["Range"])
        if request.headers["If-Match"] or request.headers["If-None-Match"]:
            raise Refusal(400, "NotImplemented")  # those are for reads only
        if query.keys() & {"uploads", "uploadId"}:
            return self.upload(request, query, name)
        return self.change(request, name)

    def change(self, request, name):
        generation = self.blobs[name].generation if name in self.blobs else 0
        if request.method == "DELETE":
            self.find(name)
        if request.headers["x-goog-if-generation-match"] not in (None, str(generation)):
            raise Refusal(412, "PreconditionFailed")
        if request.method == "DELETE":
            del self.blobs[name]
            return Reply(204)
        if source := request.headers["x-goog-copy-source"]:
            self.put(name, self.find(unquote(source).removeprefix("/data/")).data, request)
            return Reply(200, {}, element("CopyObjectResult").encode())
        return Reply(200, self.describe(self.put(name, request.body, request)))

    def upload(self, request, query, name):
        if request.headers["x-goog-if-generation-match"]:
            raise Refusal(400, "NotImplemented")
        if "uploads" in query:
            self.uploads[number := str(next(self._generations))] = request, {}
            result = "InitiateMultipartUploadResult"
            body = f'<{result} xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'
            return Reply(200, {}, f"{body}{element('UploadId', number)}</{result}>".encode())
        if query["uploadId"] not in self.uploads:
            raise Refusal(404, "NoSuchUpload")
        if request.method == "PUT":
            etag = self.etag_for(request.body, 0)
            self.uploads[query["uploadId"]][1][query["partNumber"], etag] = request.body
            return Reply(200, {"ETag": etag})
        start, sent = self.uploads.pop(query["uploadId"])
        if request.method == "DELETE":
            return Reply(204)
        listed = ElementTree.fromstring(request.body)
        parts = [sent[part.findtext("PartNumber"), part.findtext("ETag")] for part in listed]
        if any(len(part) < 5 << 20 for part in parts[:-1]):
            raise Refusal(400, "EntityTooSmall")
        self.put(name, b"".join(parts), start)
        return Reply(200, {}, element("CompleteMultipartUploadResult").encode())

    def listing(self, request, query):
        if request.method != "GET" or query.get("list-type") != "2":
            raise Refusal(400, "InvalidArgument")
        names, last = self.page(query, query.get("continuation-token", ""))
        entries = [element("EncodingType", "url"), element("IsTruncated", json.dumps(bool(last)))]
        entries.append(element("NextContinuationToken", last))
        for name in names:
            tags = ("Contents", "Key") if name in self.blobs else ("CommonPrefixes", "Prefix")
            entries.append(element(tags[0], element(tags[1], quote(name))))
        return Reply(200, {}, element("ListBucketResult", *entries).encode())

    def serve_json(self, request):
        if request.path.startswith("/download/"):
            return self.download(request, self.find(request.path.split("/o/", 1)[1]), None)
        if request.method != "POST":
            raise Refusal(404, "NotFound")
        boundary = b"--" + request.headers.get_boundary().encode()
        described, data = (
            p.split(b"\r\n\r\n", 1)[1][:-2] for p in request.body.split(boundary)[1:3]
        )
        self.put(json.loads(described)["name"], data)
        return Reply(200, {}, described)


class Azure(Cloud):
    scheme, condition_failed = "az", "ConditionNotMet"
    account, key = "account", base64.b64encode(b"the account's key").decode()
    sas = "sv=2021-08-06&sp=racwdl&sig=a%2Bsecret%3D"
    SIGNED = (
        *("Content-Encoding", "Content-Language", "Content-Length", "Content-MD5", "Content-Type"),
        *("Date", "If-Modified-Since", "If-Match", "If-None-Match", "If-Unmodified-Since", "Range"),
    )

    def __init__(self):
        self.staged, self.committed = {}, {}
        super().__init__()
        self.endpoint = f"{self.url}/{self.account}"
        self.connection_string = (
            f"DefaultEndpointsProtocol=http;AccountName={self.account};AccountKey={self.key};"
            f"BlobEndpoint={self.endpoint};"
        )
        self.options = {"connection_string": self.connection_string}

    def etag_for(self, data, generation):
        return f'"0x{generation:X}"'

    def describe(self, blob):
        return super().describe(blob) | {"x-ms-blob-type": "BlockBlob"}

    def find(self, name):
        if name not in self.blobs:
            raise Refusal(404, "BlobNotFound")
        return self.blobs[name]

    def signature(self, request, query):
        values = [request.headers[name] or "" for name in self.SIGNED]
        values[2] = values[2].lstrip("0")
        own = {k.lower(): v for k, v in request.headers.items() if k.lower().startswith("x-ms-")}
        lines = [request.method, *values, *(f"{name}:{own[name]}" for name in sorted(own))]
        lines.append(f"/{self.account}{urlsplit(request.target).path}")
        lines += [f"{name}:{query[name]}" for name in sorted(query)]
        digest = hmac.digest(base64.b64decode(self.key), "\n".join(lines).encode(), "sha256")
        return f"{self.account}:{base64.b64encode(digest).decode()}"

    def authorize(self, request, query):
        kind, _, proof = (request.headers["Authorization"] or "").partition(" ")
        if kind == "SharedKey":
            date = time.strptime(request.headers["x-ms-date"], "%a, %d %b %Y %H:%M:%S GMT")
            is_now = abs(time.mktime(date) - time.mktime(time.gmtime())) < 900
            if proof != self.signature(request, query) or not is_now:
                raise Refusal(403, "AuthenticationFailed")
        elif kind:
            if not self.is_valid_token(proof):
                raise Refusal(401, "InvalidAuthenticationInfo")
        elif "sig" in query:
            if query["sig"] != "a+secret=":
                raise Refusal(403, "AuthenticationFailed")
        elif not (self.is_public and request.method == "GET"):
            raise Refusal(404, "ResourceNotFound")

    def serve(self, request, query):
        if not request.headers["x-ms-version"]:
            raise Refusal(400, "MissingRequiredHeader")
        self.authorize(request, query)
        container, _, name = request.path.removeprefix(f"/{self.account}/").partition("/")
        if container != "data":
            raise Refusal(404, "ContainerNotFound")
        if not name:
            return self.listing(query)
        if request.method in ("GET", "HEAD"):
            wanted = request.headers["x-ms-range"] or request.headers["Range"]
            if wanted and wanted.startswith("bytes=-"):
                raise Refusal(400, "InvalidHeaderValue")
            return self.download(request, self.find(name), wanted)
        if query.get("comp") == "block":
            return self.stage(name, query["blockid"], request.body)
        return self.change(request, query, name)

    def stage(self, name, block, data):
        staged = self.staged.setdefault(name, {})
        if len(base64.b64decode(block)) > 64 or any(len(other) != len(block) for other in staged):
            raise Refusal(400, "InvalidBlobOrBlock")
        staged[block] = data
        return Reply(201)

    def change(self, request, query, name):
        etag = self.blobs[name].etag if name in self.blobs else None
        if request.method == "DELETE":
            self.find(name)
        if request.headers["If-Match"] not in (None, etag):
            raise Refusal(412, "ConditionNotMet")
        if request.headers["If-None-Match"] == "*" and etag:
            raise Refusal(409, "BlobAlreadyExists")
        for header in filter(lambda key: key.lower().startswith("x-ms-meta-"), request.headers):
            if not header[10:].isidentifier():
                raise Refusal(400, "InvalidMetadata")
        blocks, status, more = {}, 201, {}
        if request.method == "DELETE":
            del self.blobs[name]
            return Reply(202)
        if source := request.headers["x-ms-copy-source"]:
            data = self.find(unquote(urlsplit(source).path).split("/", 3)[3]).data
            status, more = 202, {"x-ms-copy-status": "success"}
        elif query.get("comp") == "blocklist":
            known = self.committed.get(name, {}) | self.staged.get(name, {})
            listed = [entry.text for entry in ElementTree.fromstring(request.body)]
            if not known.keys() >= set(listed):
                raise Refusal(400, "InvalidBlockList")
            blocks, data = {b: known[b] for b in listed}, b"".join(known[b] for b in listed)
        elif request.headers["x-ms-blob-type"] == "BlockBlob":
            data = request.body
        else:
            raise Refusal(400, "MissingRequiredHeader")
        self.staged[name], self.committed[name] = {}, blocks
        return Reply(status, self.describe(self.put(name, data, request)) | more)

    def listing(self, query):
        if (query.get("restype"), query.get("comp")) != ("container", "list"):
            raise Refusal(400, "InvalidQueryParameterValue")
        names, last = self.page(query, query.get("marker", ""))
        entries = []
        for name in names:
            text = element("Name", escape(name))
            if not name.isprintable():
                text = f'<Name Encoded="true">{quote(name)}</Name>'
            is_blob = name in self.blobs
            entries.append(
                element("Blob", text, "<Properties/>") if is_blob else element("BlobPrefix", text)
            )
        body = element(
            "EnumerationResults", element("Blobs", *entries), element("NextMarker", last)
        )
        return Reply(200, {"Content-Type": "application/xml"}, body.encode())


CLOUDS = {"google": Google, "azure": Azure}
