"""Sending alerts, to stand-ins on loopback that answer in the form of each service."""

import email
import email.policy
import json
import logging
import socket
import socketserver
import threading
import time
from contextlib import contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
import requests

from rulemill.config.loader import load
from rulemill.config.monitoring import Monitoring
from rulemill.errors import ConfigError
from rulemill.flows.delivering import send_pending
from rulemill.monitoring import delivery
from rulemill.monitoring.journal import Journal
from rulemill.monitoring.notification import BREAK
from rulemill.store.ledger import Entry, Ledger

CELLS = '@everyone [pay](http://x) R&D <!channel> <at user_id="all">a</at> <@all> <at>b</at> 温度 < 5'
TEAMS_PATH = "workflows/abc/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=s3cret"


def service(url, text, accepts, refuses, busy):
    """Its answers are a status, a body and perhaps headers. `text` finds the message in what is posted."""
    return SimpleNamespace(url=url, text=text, accepts=accepts, refuses=refuses, busy=busy)


def feishu(host):
    return service(
        f"https://{host}/open-apis/bot/v2/hook/0a-s3cret",
        lambda posted: posted["content"]["text"],
        accepts=(200, {"code": 0, "data": {}, "msg": "success"}),
        refuses=(200, {"code": 19024, "msg": "Key Words Not Found"}),
        busy=(200, {"code": 11232, "msg": "frequency limited"}),
    )


def teams(base):
    return service(
        f"{base}/{TEAMS_PATH}",
        lambda posted: posted["attachments"][0]["content"]["body"][-1]["text"],
        accepts=(202, ""),
        refuses=(400, {"error": {"code": "TriggerInputSchemaMismatch"}}),
        busy=(429, "", {"Retry-After": "60"}),
    )


SERVICES = {
    "WeCom": service(
        "https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=0a-s3cret",
        lambda posted: posted["text"]["content"],
        accepts=(200, {"errcode": 0, "errmsg": "ok"}),
        refuses=(200, {"errcode": 93000, "errmsg": "invalid webhook url, key=0a-s3cret"}),
        busy=(200, {"errcode": 45009, "errmsg": "api freq out of limit"}),
    ),
    "DingTalk": service(
        "https://oapi.dingtalk.com/robot/send?access_token=0as3cret",
        lambda posted: posted["text"]["content"],
        accepts=(200, {"errcode": 0, "errmsg": "ok"}),
        refuses=(200, {"errcode": 310000, "errmsg": "keywords not in content"}),
        busy=(200, {"errcode": 130101, "errmsg": "send too fast, exceed 20 times per minute"}),
    ),
    "Feishu": feishu("open.feishu.cn"),
    "Lark": feishu("open.larksuite.com"),
    "Teams": teams("https://a1.b2.environment.api.powerplatform.com:443/powerautomate/automations/direct"),
    "Teams on Azure": teams("https://prod-01.westus.logic.azure.com:443"),
    "Slack": service(
        "https://hooks.slack.com/services/T000/B000/s3cret",
        lambda posted: posted["attachments"][0]["text"],
        accepts=(200, "ok"),
        refuses=(404, "no_service"),
        busy=(429, "rate_limited", {"Retry-After": "60"}),
    ),
}
each_service = pytest.mark.parametrize("name", SERVICES)


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def receiver(monkeypatch):
    """It gives its `answers` in turn, and then the last again. All that Apprise sends is led here, unresolved."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            status, body, *headers = server.answers.pop(0) if len(server.answers) > 1 else server.answers[0]
            self.send_response(status)
            for header in dict(*headers).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def log_message(self, *_):
            pass

    send, resolve = requests.adapters.HTTPAdapter.send, socket.getaddrinfo

    def diverted(adapter, request, **options):
        server.addressed.append(urlsplit(request.url))
        request.url = f"http://127.0.0.1:{server.server_port}{request.path_url}"
        return send(adapter, request, **options | {"proxies": {}})

    def loopback_only(host, *arguments, **keywords):
        assert host in ("127.0.0.1", b"127.0.0.1")
        return resolve(host, *arguments, **keywords)

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", diverted)
    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setattr("apprise.URLBase.throttle", lambda *_, **__: None)
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        server.received, server.addressed, server.answers = [], [], [(200, "")]
        server.url = f"http://127.0.0.1:{server.server_port}/hook/s3cret"
        yield server


@pytest.fixture
def mailbox(receiver):
    """An SMTP server. It answers the end of each message with its `replies` in turn, and then with 250."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                reply = 550 if b"nobody@" in line else 250
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    content = b"".join(iter(self.rfile.readline, b".\r\n"))
                    server.received.append(email.message_from_bytes(content, policy=email.policy.default))
                    reply = server.replies.pop(0) if server.replies else 250
                self.wfile.write(b"%d so\r\n" % reply)

    with serving(socketserver.TCPServer(("127.0.0.1", 0), Handler)) as server:
        server.received, server.replies = [], []
        server.url = f"mailto://127.0.0.1:{server.server_address[1]}?from=mill@plant.test&to=qa@plant.test"
        yield server


class Outbox:
    """A ledger with deliveries to make, and a clock that only sleeping moves."""

    def __init__(self, folder):
        self.ledger, self.now, self.count = Ledger(folder), time.time(), 0

    def add(self, message="It rose.", channel="webhook", **fields):
        self.count += 1
        alerts = [{"alert_id": "a1", "message": message} | fields]
        payload = {"id": str(self.count), "dataset": "plant", "batch": f"{self.count}.csv", "alerts": alerts}
        row = {"delivery_id": [payload["id"]], "channel": [channel], "payload": [json.dumps(payload)], "attempts": [0]}
        self.ledger.commit(Entry(rows={"deliveries": row}))

    def send(self, url=None, block=None, tracked=True):
        """One try at each channel. Gives what has become of each delivery."""
        journal = Journal(self.ledger, "plant", "run", ["event", "block", "webhook"])
        send_pending(journal, Monitoring(webhook=url, block=block), lambda _, __, call, after: call(), tracked)
        rows = self.ledger.rows("SELECT * FROM deliveries")
        self.errors = [row["error"] for row in rows]
        return ["delivered" if row["delivered_at"] else "refused" if row["refused_at"] else "pending" for row in rows]

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def outbox(tmp_path, monkeypatch, caplog):
    """No test may leave a secret in the ledger, or in any library's log."""
    caplog.set_level(logging.DEBUG)
    outbox = Outbox(tmp_path)
    monkeypatch.setattr(delivery, "time", outbox)
    yield outbox
    logged = " ".join(record.getMessage() for record in caplog.get_records("call"))
    assert b"s3cret" not in (tmp_path / "monitoring.sqlite").read_bytes() + logged.encode()


@each_service
def test_a_pasted_url_gets_the_cells_as_plain_text(name, receiver, outbox):
    chat = SERVICES[name]
    receiver.answers = [chat.accepts]
    outbox.add(CELLS)
    assert outbox.send(chat.url) == ["delivered"]
    (addressed,), (posted,), pasted = receiver.addressed, receiver.received, urlsplit(chat.url)
    assert (addressed.hostname, addressed.path.rstrip("/")) == (pasted.hostname, pasted.path)
    assert parse_qs(addressed.query) == parse_qs(pasted.query)
    assert "rulemill: plant, 1.csv" in json.dumps(posted).replace("\\\\", "")
    assert "github" not in json.dumps(posted)

    text = chat.text(posted)
    assert not [tag for tag in ("<!", "<at", "<@") if tag in text]
    if name == "Slack":
        assert posted["mrkdwn"] is False
        text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    elif name.startswith("Teams"):
        assert "entities" not in posted["attachments"][0]["content"]["msteams"]
        assert "](" not in text
        text = text.replace("\\", "")
    else:
        assert posted.get("msgtype", posted.get("msg_type")) == "text"
    assert text.replace(BREAK, "").endswith(f"[a1] {CELLS}")


@each_service
def test_a_refusal_is_recorded_and_blocks_nothing(name, receiver, outbox):
    chat = SERVICES[name]
    receiver.answers = [chat.refuses, chat.accepts]
    outbox.add()
    outbox.add()
    assert outbox.send(chat.url) == outbox.send(chat.url) == ["refused", "delivered"]
    assert len(receiver.received) == 2
    assert outbox.errors[0].startswith(f"HTTP {chat.refuses[0]}")


@each_service
def test_a_busy_service_is_left_alone_for_a_while(name, receiver, outbox):
    chat = SERVICES[name]
    receiver.answers = [chat.busy, chat.accepts]
    outbox.add()
    assert outbox.send(chat.url) == outbox.send(chat.url) == ["pending"]
    assert len(receiver.received) == 1
    outbox.sleep(600)
    assert outbox.send(chat.url) == ["delivered"]


@each_service
def test_a_proxys_page_or_an_outage_is_no_acceptance(name, receiver, outbox):
    chat = SERVICES[name]
    receiver.answers = [(200, "<!DOCTYPE html>Sign in"), (302, "", {"Location": "/in"}), (502, ""), chat.accepts]
    outbox.add()
    assert [outbox.send(chat.url) for _ in range(4)] == [["pending"]] * 3 + [["delivered"]]


def test_a_long_message_reaches_wecom_whole(receiver, outbox):
    wecom = SERVICES["WeCom"]
    receiver.answers = [wecom.accepts]
    outbox.add("温" * 2000)
    assert outbox.send(wecom.url) == ["delivered"]
    parts = [wecom.text(posted) for posted in receiver.received]
    assert max(len(part.encode()) for part in parts) <= 2048
    assert "".join(parts).count("温") == 2000


def test_dingtalk_is_signed_with_an_added_secret(receiver, outbox):
    receiver.answers = [SERVICES["DingTalk"].accepts]
    outbox.add()
    assert outbox.send(SERVICES["DingTalk"].url + "&secret=SECs3cret") == ["delivered"]
    assert set(parse_qs(receiver.addressed[0].query)) == {"access_token", "timestamp", "sign"}


def test_mail_is_plain_text_with_the_next_step(mailbox, outbox):
    outbox.add("R&D [pay](http://x) @everyone 温度", since="week 12", next_step='rulemill explain a.yaml "x < 5"')
    assert outbox.send(mailbox.url) == ["delivered"]
    (mail,) = mailbox.received
    assert (mail["Subject"], mail["To"]) == ("rulemill: plant, 1.csv", "qa@plant.test")
    assert mail.get_content_type() == "text/plain"
    assert mail.get_content().splitlines() == [
        "[a1] R&D [pay](http://x) @everyone 温度",
        "Since: week 12",
        'Next: rulemill explain a.yaml "x < 5"',
    ]


def test_mail_is_tried_again_only_if_the_server_says_so(mailbox, outbox):
    mailbox.replies += [451, 554]
    outbox.add()
    outbox.add()
    assert outbox.send(mailbox.url) == ["pending", "pending"]
    assert outbox.send(mailbox.url) == ["refused", "delivered"]
    assert outbox.errors == ["SMTP 554", None]
    outbox.add()
    for _ in range(2):  # one wrong recipient must not have the others sent it at every check
        assert outbox.send(f"{mailbox.url},nobody@plant.test")[-1] == "refused"
    assert len(mailbox.received) == 4


def test_any_other_url_gets_json_whose_text_has_no_live_markup(receiver, outbox):
    outbox.add(CELLS + " ada@plant.test")
    assert outbox.send(receiver.url) == ["delivered"]
    (posted,) = receiver.received
    assert set(posted) == {"id", "dataset", "batch", "alerts", "text"}
    assert posted["alerts"][0]["message"].startswith(CELLS)
    assert not [live for live in ("@everyone", "](", "http://", "<!", "<at", "<@") if live in posted["text"]]
    assert "R&D" in posted["text"] and "ada@plant.test" in posted["text"]
    assert CELLS in posted["text"].replace(BREAK, "")


@pytest.mark.parametrize(
    ("answer", "outcome", "error"),
    [
        ((200, {"errcode": 93000}), "refused", "HTTP 200, error code 93000"),
        ((200, {"errcode": "no s3cret"}), "refused", "HTTP 200"),
        ((200, {"ok": False}), "refused", "HTTP 200"),
        ((400, ""), "refused", "HTTP 400"),
        ((408, ""), "pending", "HTTP 408"),
        ((503, "", {"Retry-After": "soon"}), "pending", "HTTP 503"),
        ((301, "", {"Location": "/new"}), "pending", "HTTP 301"),
        ((200, {"code": 200, "errcode": "0"}), "delivered", None),
        ((200, [1]), "delivered", None),
        ((204, ""), "delivered", None),
    ],
)
def test_the_answers_of_any_other_url(answer, outcome, error, receiver, outbox):
    receiver.answers = [answer]
    outbox.add()
    assert (outbox.send(receiver.url), outbox.errors) == ([outcome], [error])


@pytest.mark.parametrize("as_date", [False, True])
def test_a_short_retry_after_is_waited_out(as_date, receiver, outbox):
    start = outbox.now
    receiver.answers = [(429, "", {"Retry-After": formatdate(start + 25, usegmt=True) if as_date else "25"}), (200, "")]
    outbox.add()
    assert [outbox.send(receiver.url), outbox.send(receiver.url)] == [["pending"], ["delivered"]]
    assert 10 < outbox.now - start <= 25


def test_no_channel_waits_for_another(receiver, outbox, monkeypatch):
    """The event and the block are each stuck until the webhook has its alert."""

    def stuck(*_):
        for _ in range(3000):
            if receiver.received:
                return
            time.sleep(0.01)
        raise TimeoutError

    monkeypatch.setattr(delivery, "to_event", stuck)
    monkeypatch.setattr(delivery, "to_block", stuck)
    for channel in ("event", "block", "webhook"):
        outbox.add(channel=channel)
    assert outbox.send(receiver.url) == ["delivered"] * 3


def test_a_block_waits_for_a_tracked_check(outbox, caplog):
    outbox.add(channel="block")
    assert outbox.send(block="slack-webhook/plant", tracked=False) == ["pending"]
    assert "only through Prefect" in caplog.text


def test_a_wrong_address_is_named_but_not_shown(receiver, outbox, monkeypatch, project, caplog):
    outbox.add()
    monkeypatch.setenv("TYPO", "htps://s3cret")
    cut_short = "https://hooks.slack.com/services/s3cret"
    for url, fault in [("${UNSET}", "UNSET is not set"), ("${TYPO}", "must start with"), (cut_short, "Copy it again")]:
        assert outbox.send(url) == ["pending"]
        assert fault in outbox.errors[0] and fault in caplog.text
    with pytest.raises(ConfigError, match=r"monitoring\.webhook must start with") as error:
        load(project.configure(monitoring={"webhook": "s3cret"}))
    assert "s3cret" not in str(error.value)


def test_a_failed_delivery_is_kept_and_its_address_is_not(plant, webhook, caplog):
    plant.configure(webhook=webhook.url, policies={"deliver": {"retries": 1, "retry_delay": 0}})
    webhook.statuses += [500, 503]
    table = plant.batch()
    (alert,) = plant.check(table.assign(tool=table["tool"].where(table.index > 0, "<!channel>"))).table("alerts")[
        "alert_id"
    ]
    assert plant.history("SELECT attempts, error FROM deliveries").to_numpy().tolist() == [[2, "HTTP 503"]]
    plant.check()
    plant.check()
    assert webhook.received == [webhook.received[0]] * 3
    assert webhook.received[0]["alerts"][0]["alert_id"] == alert
    assert "<!channel>" not in webhook.received[0]["text"]
    stored = b"".join(path.read_bytes() for path in (plant.project.folder / ".rulemill").rglob("*") if path.is_file())
    assert b"s3cret" not in stored + caplog.text.encode()
