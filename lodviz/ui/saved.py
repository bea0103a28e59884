"""Turn a visitor's work into JSON for the browser's storage, and back.

Uploads, and tensors that fit no link, are too large to travel with every report. The browser keeps each as
an attachment, named by a digest of its contents. Fetching one restarts the run, so change nothing before it.
"""

import base64
import hashlib
import json
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Any
from weakref import WeakValueDictionary

from lodviz.inputs import edits, limits
from lodviz.inputs.sources import Source
from lodviz.inputs.uploads import Upload
from lodviz.ui import browser

MOST_ITEMS, MOST_MEGABYTES, MOST_DAYS = 20, 200, 7  # of uploads, and of tensors; the oldest go first
_UPLOADS, _TENSORS = "uploads", "tensors"


def encode(value: Any) -> Any:
    """A value in JSON's own types. It may hold sources and uploads, and the browser gets their files."""
    return json.loads(json.dumps(value, default=_encode_object))


def decode(value: Any) -> Any:
    """Undo `encode`. A source or an upload whose file is gone becomes None."""
    return json.loads(json.dumps(value), object_hook=_decode_object)


def name_of(source: Source) -> str:
    return hashlib.sha256(json.dumps(encode(source)).encode()).hexdigest()[:16]


def keep_tensor(source: Source) -> None:
    _keep(_TENSORS, name_of(source), lambda: json.dumps(encode(source)))


def find_tensor(name: str) -> Source | None:
    with suppress(KeyError, ValueError):
        return decode(json.loads(browser.storage(_TENSORS).attachment(name)))
    return None


def keep_upload(upload: Upload) -> None:
    def packed() -> str:
        sizes = [(name, len(content)) for name, content in upload.files]
        contents = zlib.compress(b"".join(content for _, content in upload.files), level=1)
        return json.dumps([sizes, base64.b64encode(contents).decode()])

    if _uploads_in_use().get(upload.digest) is not upload:
        _uploads_in_use()[upload.digest] = upload
        _keep(_UPLOADS, upload.digest, packed)


def find_upload(digest: str) -> Upload | None:
    if upload := _uploads_in_use().get(digest):
        return upload
    with suppress(KeyError, TypeError, ValueError, zlib.error):  # it is gone, or damaged
        sizes, text = json.loads(browser.storage(_UPLOADS).attachment(digest))
        contents = zlib.decompressobj().decompress(base64.b64decode(text), limits.UPLOAD_MEGABYTES * 2**20)
        spans = pairwise(accumulate((size for _, size in sizes), initial=0))
        upload = Upload((name, contents[start:end]) for (name, _), (start, end) in zip(sizes, spans))
        if upload.digest == digest:
            _uploads_in_use()[digest] = upload
            return upload
    return None


def note_use(source: Source) -> None:
    """Remember how an upload was last read and edited, for the tensor's menu."""
    if upload := source.entries.get("upload"):
        recipe, uploads = encode(source), browser.storage(_UPLOADS)
        if item := uploads.get(upload.digest):
            uploads[upload.digest] = item | {"time": time.time(), "shape": shape(source), "recipe": recipe}


def recent_uploads() -> dict[str, dict[str, Any]]:
    """By digest, the latest first. One that has made a tensor has a `shape`, and a `recipe` to `decode`."""
    return _latest_first(browser.storage(_UPLOADS))


def delete_uploads() -> None:
    browser.storage(_UPLOADS).clear()


def drop_old() -> None:
    for group in map(browser.storage, (_UPLOADS, _TENSORS)):
        megabytes = 0
        for count, (name, item) in enumerate(_latest_first(group).items(), start=1):
            megabytes += item["megabytes"]
            days = (time.time() - item["time"]) / 86_400
            if count > MOST_ITEMS or megabytes > MOST_MEGABYTES or days > MOST_DAYS:
                del group[name]


def shape(source: Source) -> str:
    lod, (rows, width) = source.batch.tensor.lod, source.batch.tensor.shape
    levels = f", {len(lod)} levels" if len(lod) > 1 else ""
    return f"{lod.sequences:,} sequence{'s' * (lod.sequences != 1)}, {rows:,} × {width:,}{levels}"


def _uploads_in_use() -> "WeakValueDictionary[str, Upload]":
    """The server holds a file only while this tab's work refers to it."""
    return browser.kept("uploads_in_use", WeakValueDictionary)


def _keep(group: str, name: str, make_text: Callable[[], str]) -> None:
    if name not in (items := browser.storage(group)):
        items.attach(name, text := make_text())
        items[name] = {"time": time.time(), "megabytes": len(text) / 2**20}
        drop_old()


def _latest_first(group: browser.Storage) -> dict[str, dict[str, Any]]:
    whole = {name: item for name, item in group.items() if isinstance(item, dict) and "time" in item}
    return dict(sorted(whole.items(), key=lambda pair: -pair[1]["time"]))


def _encode_object(value: Any) -> dict[str, Any] | None:
    if isinstance(value, Source):
        if "batch" in value.entries:  # a program made it, and there is no recipe to keep
            return None
        return {"$source": [value.kind, dict(value.entries), [edits.write(each) for each in value.edits]]}
    if isinstance(value, Upload):
        keep_upload(value)
        return {"$upload": value.digest}
    raise TypeError(f"The browser cannot keep a {type(value).__name__}.")


def _decode_object(fields: dict[str, Any]) -> Any:
    if "$upload" in fields:
        return find_upload(fields["$upload"])
    if "$source" not in fields:
        return fields
    with suppress(AttributeError, TypeError, ValueError):  # its file is gone, or another version wrote it
        kind, entries, changes = fields["$source"]
        if "upload" in entries:
            source = entries["upload"].source(json.loads(entries["choices"]))
        else:
            source = Source.of(kind, **entries)
        return source.edited([edits.read(each) for each in changes])
    return None
