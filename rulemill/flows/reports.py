"""Opening reports in the browser, from rulemill's own Prefect server and behind its password.

A link cannot carry the password, and a cookie would be sent to every port of the machine. So a report's address gives
a page without data, which fetches the report with the password that the Prefect UI has stored, and shows it in place.
"""

import re
import secrets
from base64 import b64encode
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from rulemill.flows.credentials import in_home, write_private
from rulemill.store.keys import digest
from rulemill.store.workspace import MONITORING_REPORT, REPORT

ROUTE = "/reports/"
FOLDERS = "rulemill-reports"  # in Prefect's home: a file for each dataset, which holds the path of its folder
PAGES = rf"runs/[\w-]+/{re.escape(REPORT)}|(trials/[\w-]+/)?{re.escape(MONITORING_REPORT)}"
ADDRESS = re.compile(rf"{ROUTE}([0-9a-f]+)/({PAGES})")
PRIVATE = frozendict({"Cache-Control": "no-store", "X-Frame-Options": "DENY"})

FETCHING_PAGE = """<!DOCTYPE html>
<meta charset="utf-8">
<title>rulemill</title>
<body>
<script>
(async () => {
  const headers = {Authorization: `Basic ${localStorage.getItem("prefect-password")}`};
  const answer = await fetch(location.pathname, {headers});
  const text = await answer.text();
  if (answer.ok) {
    document.open();
    document.write(text);
    document.close();
  } else if (answer.status === 401) {
    document.body.innerHTML = '<a href="/">Sign in to the Prefect UI</a>, then open this report again.';
  } else {
    document.body.textContent = text;
  }
})();
</script>
"""


def link_to(report: Path, dataset_folder: Path) -> str:
    """Let the server show a dataset's reports. The link has no host, so it lasts through restarts and tunnels."""
    key = digest(str(dataset_folder.absolute()))[:16]
    in_home(FOLDERS).mkdir(mode=0o700, exist_ok=True)
    write_private(in_home(FOLDERS) / key, str(dataset_folder.absolute()))
    return f"{ROUTE}{key}/{report.relative_to(dataset_folder).as_posix()}"


def with_reports(app: ASGIApp, password: str) -> ASGIApp:
    def answer(path: str, authorization: str | None) -> Response:
        if authorization is None:
            return HTMLResponse(FETCHING_PAGE, headers=PRIVATE)
        if not secrets.compare_digest(authorization.encode(), b"Basic " + b64encode(password.encode())):
            return PlainTextResponse("The password is wrong.", 401)
        if report := _report_at(path):
            return FileResponse(report, media_type="text/html", headers=PRIVATE)
        return PlainTextResponse("There is no such report. Its run may have been pruned, or its workspace moved.", 404)

    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].startswith(ROUTE):
            await answer(scope["path"], Headers(scope=scope).get("authorization"))(scope, receive, send)
        else:
            await app(scope, receive, send)

    return routed


def _report_at(address: str) -> Path | None:
    match = ADDRESS.fullmatch(address)
    if not match:
        return None
    try:
        folder = Path((in_home(FOLDERS) / match[1]).read_text("utf-8")).resolve()
    except OSError:
        return None
    report = folder / match[2]
    return report if report.is_file() and report.resolve() == report else None  # a symbolic link could lead anywhere
