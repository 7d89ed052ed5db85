"""Prefect answers 503 when two of its own SQLite transactions collide, and its client then sleeps for two
seconds. The collision is over in milliseconds, so the server first tries again itself.
"""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from http import HTTPStatus
from typing import Any

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

PAUSES = (0.02, 0.05, 0.1, 0.2, 0.5)


def retrying_when_busy(app: App) -> App:
    async def retrying(scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        request: list[Message] = []
        response = await _attempt(app, scope, request, receive)
        for pause in PAUSES:
            if not response or response[0]["status"] != HTTPStatus.SERVICE_UNAVAILABLE:
                break
            await asyncio.sleep(pause)
            response = await _attempt(app, scope, request, receive)
        for message in response:
            await send(message)

    return retrying


async def _attempt(app: App, scope: Message, request: list[Message], receive: Receive) -> list[Message]:
    """The response's messages. `request` holds what earlier attempts read, and this one adds to it."""
    unread = list(request)
    response: list[Message] = []

    async def read() -> Message:
        if unread:
            return unread.pop(0)
        request.append(await receive())
        return request[-1]

    async def collect(message: Message) -> None:
        response.append(message)

    try:
        await app(dict(scope), read, collect)
    except Exception:
        # Starlette responds to an error and then raises it again, for the log.
        if not response:
            raise
    return response
