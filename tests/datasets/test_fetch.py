"""The fetchers, against a server on loopback. No real address is contacted."""

import hashlib
import io
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zipfile import ZipFile

import pytest

from sklearn_drift.datasets import _download, _fetch, fetch_hans, fetch_mnli, fetch_snli

from .files import HEADER, json_lines, save, unquoted

HANS = unquoted(
    [
        ("gold_label", "sentence1", "sentence2", "heuristic"),
        ("entailment", "p", "h", "subsequence"),
        ("non-entailment", "q", "i", "constituent"),
    ]
).encode()
REAL_URLS = _fetch._SNLI_URL, _fetch._HANS_URL  # MultiNLI's is in no repository


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        status, body, length = self.server.replies.pop(0)
        self.send_response(status)
        if length is not None:
            self.send_header("Content-Length", str(length))
        self.end_headers()
        self.server.before_body()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def whole(body, status=200):
    return status, body, len(body)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "home"))
    return tmp_path / "home" / "sklearn_drift"


@pytest.fixture(autouse=True)
def server(home, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.replies, server.before_body = [], [], lambda: None
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(_fetch, "_SNLI_URL", url)
        monkeypatch.setattr(_fetch, "_MNLI_URL", url + "/mnli.zip")
        monkeypatch.setattr(_fetch, "_HANS_URL", url + "/hans.txt")
        monkeypatch.setattr(_fetch, "_HANS_SHA256", hashlib.sha256(HANS).hexdigest())
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def mnli_zip(monkeypatch):
    content = io.BytesIO()
    with ZipFile(content, "w") as archive:
        for split in ("train", "dev_matched"):
            rows = [("sentence1", "sentence2", "gold_label", "genre"), (split, "h", "neutral", "g")]
            archive.writestr(f"multinli_1.0/multinli_1.0_{split}.jsonl", json_lines(rows))
        archive.writestr("../../../escaped.txt", "outside")
    monkeypatch.setattr(_fetch, "_MNLI_MD5", hashlib.md5(content.getvalue()).hexdigest())
    return content.getvalue()


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_snli_is_downloaded_once_with_named_labels(server, tmp_path):
    rows = [HEADER, *[("p", "h", label) for label in (0, 1, -1, 2)]]
    server.replies = [whole(save(tmp_path / "a.parquet", rows).read_bytes())]
    assert fetch_snli("dev", data_home=tmp_path / "other").n_dropped == 1
    X, y = fetch_snli("validation", data_home=tmp_path / "other", return_X_y=True)
    assert (X.shape, y.tolist()) == ((3, 2), ["entailment", "neutral", "contradiction"])
    assert server.requests == ["/validation-00000-of-00001.parquet"]
    assert not (tmp_path / "home").exists()


def test_one_mnli_archive_serves_each_split_and_writes_nothing_else(server, mnli_zip, tmp_path):
    server.replies = [whole(mnli_zip)]
    for split in ("train", "dev_matched"):
        assert fetch_mnli(split).frame.values.tolist() == [[split, "h", "neutral", "g"]]
    assert sorted(path.name for path in tmp_path.rglob("*") if path.is_file()) == [
        "multinli_1.0.zip",
        "multinli_1.0_dev_matched.jsonl",
        "multinli_1.0_train.jsonl",
    ]


@pytest.mark.parametrize(
    ("fetch", "reply", "cause"),
    [
        (fetch_hans, (200, HANS[:-5], len(HANS)), "incomplete"),
        (fetch_hans, (200, HANS[: HANS.index(b"non-")], None), "SHA256 checksum"),
        (fetch_hans, whole(b"<html>Sign in</html>"), "SHA256 checksum"),
        (fetch_snli, whole(b"<html>Sign in</html>"), "not Parquet"),
        (fetch_mnli, whole(b"<html>Sign in</html>"), "MD5"),
        (fetch_hans, whole(b"", 503), "503"),
    ],
)
def test_bad_download_leaves_nothing_and_says_what_to_put_where(server, home, fetch, reply, cause):
    server.replies = [reply]
    with pytest.raises(OSError, match=f"{cause}.*\nDownload http://127.0.0.1.* save it as") as info:
        fetch(n_retries=0)
    assert str(home) in str(info.value)
    assert list(home.glob("*/*")) == []


def test_passing_faults_are_retried(server):
    server.replies = [whole(b"", 503), (200, HANS[:9], len(HANS)), whole(HANS)]
    with pytest.warns(UserWarning, match="Retrying") as caught:
        assert fetch_hans(n_retries=2, delay=0).target.tolist() == ["entailment", "non-entailment"]
    assert len(caught) == 2


def test_missing_page_is_not_retried(server):
    server.replies = [whole(b"", 404)]
    with pytest.raises(OSError, match="404"):
        fetch_hans()
    assert len(server.requests) == 1


def test_a_server_that_falls_silent_is_given_up_on(server, home, monkeypatch):
    monkeypatch.setattr(_download, "_TIMEOUT", 0.05)
    given_up = threading.Event()
    server.replies, server.before_body = [(200, b"", 9)], lambda: given_up.wait(30)
    with pytest.raises(OSError, match="timed out"):
        fetch_hans(n_retries=0)
    given_up.set()
    assert names_in(home / "hans") == []


def test_a_file_in_a_repository_is_fetched_by_commit():
    assert all(re.search(r"/[0-9a-f]{40}/", url) for url in REAL_URLS)


def test_ctrl_c_leaves_nothing(home, monkeypatch):
    def interrupted(url, path):
        path.write_bytes(HANS[:9])
        raise KeyboardInterrupt

    monkeypatch.setattr(_download, "_download", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fetch_hans()
    assert names_in(home / "hans") == []


def test_two_downloads_at_once_leave_one_whole_file(server, home):
    server.replies = [whole(HANS)] * 2
    server.before_body = threading.Barrier(2, timeout=30).wait
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: len(fetch_hans().data), range(2))) == [2, 2]
    assert [path.read_bytes() for path in (home / "hans").iterdir()] == [HANS]


def test_file_put_where_the_message_says_is_used(server, mnli_zip):
    with pytest.raises(OSError, match="download_if_missing is False") as info:
        fetch_mnli(download_if_missing=False)
    with open(str(info.value).partition("save it as ")[2], "wb") as file:
        file.write(mnli_zip)
    assert fetch_mnli(download_if_missing=False).target.tolist() == ["neutral"]
    assert server.requests == []


@pytest.mark.parametrize(
    ("fetch", "name"),
    [(fetch_mnli, "mnli/multinli_1.0.zip"), (fetch_snli, "snli/train-00000-of-00001.parquet")],
)
def test_damaged_cache_is_named(home, fetch, name):
    (home / name).parent.mkdir(parents=True)
    (home / name).write_bytes(b"damaged")
    with pytest.raises(OSError, match="Delete it and fetch again") as info:
        fetch()
    assert str(home / name) in str(info.value)


@pytest.mark.parametrize("fetch", [fetch_snli, fetch_mnli])
def test_unknown_split_lists_the_known_ones(fetch):
    with pytest.raises(ValueError, match=r"split must be one of \['train'"):
        fetch("testing")
