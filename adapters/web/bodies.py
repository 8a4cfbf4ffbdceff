"""Refuse a body of very many values before it is parsed, which could take forty times its size."""

import re
from collections.abc import Callable, Coroutine
from typing import Any, Final

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect

MAX_VALUES: Final = 100

# Commas and opening brackets outside strings.
_STRING: Final = r'"(?:[^"\\]++|\\.)*+"'
_TOO_MANY: Final = re.compile(
    rf'(?:(?:[^"\[{{,]++|{_STRING})*+[\[{{,]){{{MAX_VALUES + 1}}}'.encode(), re.DOTALL
)


class SmallBodies(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def checked(request: Request) -> Response:
            try:
                body = await request.body() if request.method == "POST" else b""
            except ClientDisconnect:
                raise HTTPException(400, "The body was cut off.") from None
            if _TOO_MANY.match(body):
                raise HTTPException(422, f"A body holds at most {MAX_VALUES} JSON values.")
            return await handle(request)

        return checked
