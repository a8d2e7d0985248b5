"""Sending one batch's alerts to one receiver. Each function returns only if they were accepted."""

import asyncio
import re
from typing import Any
from uuid import NAMESPACE_URL, uuid5

lazy import httpx
lazy from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType, OverflowMode
lazy from prefect.blocks.abstract import NotificationError
lazy from prefect.blocks.core import Block
lazy from prefect.blocks.notifications import SlackWebhook
lazy from prefect.client.orchestration import get_client
lazy from prefect.events import Event
lazy from prefect.events.related import related_resources_from_run_context

from rulemill.config.channels import checked_address
from rulemill.errors import ConfigError
from rulemill.monitoring import answers, exchange, notification
from rulemill.monitoring.answers import Postponed

EVENT = "rulemill.alert"
TIMEOUT = 15  # seconds

# The webhook URLs that the services hand out, as Apprise needs them. It reads those without a replacement as they are.
SERVICE_URLS = frozendict(
    {
        r"https://qyapi\.weixin\.qq\.com/cgi-bin/webhook/send.*": None,
        r"https://oapi\.dingtalk\.com/robot/send\?access_token=(\w+)&?(.*)": r"dingtalk://\1/?\2",
        r"https://open\.feishu\.cn/open-apis/bot/v2/hook/(.*)": r"feishu://\1",
        r"https://open\.larksuite\.com/open-apis/bot/v2/hook/(.*)": r"lark://\1",
        r"https://[\w.-]+\.(logic\.azure|powerplatform)\.\w+(:\d+)?/.*/triggers/manual/paths/invoke.*": None,
        r"https://hooks\.slack(-gov)?\.com/services/.*": None,
    }
)


def to_webhook(payload: dict[str, Any], url: str) -> None:
    url = checked_address(url.strip())
    if address := _for_apprise(url):
        _through_apprise(payload, address)
    else:
        _post_json(payload, url)


def to_block(payload: dict[str, Any], name: str) -> None:
    try:
        block: Any = Block.load(name)
    except ValueError, KeyError:
        raise ConfigError(f"is {name}, but Prefect has no such block.") from None
    if isinstance(block, SlackWebhook):  # which would send Markdown, with <!channel> live however it is escaped
        to_webhook(payload, block.url.get_secret_value())
        return
    accepted = True
    with exchange.recorded() as seen, block.raise_on_failure():
        try:
            block.notify(_text(payload), notification.without_markup(notification.subject(payload)))
        except NotificationError, httpx.HTTPStatusError:
            accepted = False
    if seen.responses:
        answers.check_http(seen.responses[-1])
    if not accepted:
        _explain_failure(seen)


def to_event(payload: dict[str, Any]) -> None:
    """Over HTTP. Prefect's `emit_event` needs a WebSocket, and does not say whether the event arrived."""
    resource = {
        "prefect.resource.id": f"rulemill.dataset.{payload['dataset']}",
        "prefect.resource.name": payload["dataset"],
    }
    event = {"event": EVENT, "resource": resource, "payload": payload, "id": uuid5(NAMESPACE_URL, payload["id"])}

    async def post() -> None:
        async with asyncio.timeout(TIMEOUT), get_client() as client:
            related = await related_resources_from_run_context(client)
            body: Any = [Event.model_validate(event | {"related": related}).model_dump(mode="json")]
            response = await client.request("POST", "/events", json=body)
            response.raise_for_status()

    try:
        asyncio.run(post())
    except httpx.HTTPStatusError as error:
        answers.check_http(error.response)


def _for_apprise(url: str) -> str | None:
    for pattern, replacement in SERVICE_URLS.items():
        if match := re.fullmatch(pattern, url):
            return match.expand(replacement) if replacement else url
    return None if url.lower().startswith("http") else url


def _post_json(payload: dict[str, Any], url: str) -> None:
    body = payload | {"text": _text(payload)}
    with exchange.recorded():
        response = httpx.post(url, json=body, headers={"Idempotency-Key": payload["id"]}, timeout=TIMEOUT)
    answers.check_http(response)


def _text(payload: dict[str, Any]) -> str:
    return notification.without_markup(f"{notification.subject(payload)}\n{notification.body(payload)}")


def _through_apprise(payload: dict[str, Any], address: str) -> None:
    # Without an image, which each reader's app would fetch from Apprise's site.
    asset = AppriseAsset(app_id="rulemill", app_desc="rulemill", image_url_mask="", http_redirects=False)
    with exchange.recorded() as seen:
        service = Apprise.instantiate(address, asset)
        if service is None:
            raise ConfigError("is not a whole address of its service. Copy it again.")
        service.overflow_mode = OverflowMode.SPLIT
        service.socket_read_timeout = TIMEOUT
        accepted = service.notify(
            title=notification.without_tags(notification.subject(payload)),
            body=notification.without_tags(notification.body(payload)),
            notify_type=NotifyType.WARNING,
            body_format=NotifyFormat.TEXT,
        )
    for response in seen.responses:
        answers.check_chat(response)
    if not accepted:
        _explain_failure(seen)


def _explain_failure(seen: exchange.Exchange) -> None:
    for response in seen.responses:
        answers.check_chat(response)
    answers.check_smtp([code for code, _ in seen.smtp_replies])
    raise Postponed("an answer that is not the service's" if seen.responses else "no connection")
