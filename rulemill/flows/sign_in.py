"""Signing the owner's browser in to Prefect's UI.

As in Jupyter, the browser opens a file that only the owner can read, since a link would show in `ps`. The file
redirects to the server with a token, and the server answers with a page that stores the password where the UI looks
for it. The token ends with the server, so a file left by a crash and the browser's history are of no use to anyone.
"""

import secrets
from base64 import b64encode

from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

TOKEN_VARIABLE = "RULEMILL_SIGN_IN_TOKEN"  # hands the token to the server's process
ROUTE = "/sign-in"

REDIRECT_PAGE = """<!DOCTYPE html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0; url={link}">
<title>rulemill</title>
<a href="{link}">Open the Prefect UI</a>
"""

SIGN_IN_PAGE = """<!DOCTYPE html>
<title>rulemill</title>
<script>
localStorage.setItem("prefect-password", "{encoded_password}");
location.replace("/");
</script>
"""


def redirect_page(ui_url: str, token: str) -> str:
    return REDIRECT_PAGE.format(link=f"{ui_url}{ROUTE}?{token}")


def with_sign_in(app: ASGIApp, token: str, password: str) -> ASGIApp:
    def answer(query: bytes) -> Response:
        if not secrets.compare_digest(query, token.encode()):
            return PlainTextResponse("This link has expired. Open the file that `rulemill serve` names.", 403)
        page = SIGN_IN_PAGE.format(encoded_password=b64encode(password.encode()).decode())
        return HTMLResponse(page, headers={"Cache-Control": "no-store"})

    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] == ROUTE:
            await answer(scope["query_string"])(scope, receive, send)
        else:
            await app(scope, receive, send)

    return routed
