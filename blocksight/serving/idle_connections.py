"""uvicorn's keep-alive time-out starts with a reply and stops at the next byte.

So it never closes a connection that sends nothing, or only part of a request's headers.
"""

import asyncio
from typing import Any

import uvicorn

_CHECKS_A_TIMEOUT = 13


async def close_idle_connections(server: uvicorn.Server) -> None:
    """Close each connection that goes a keep-alive time-out without a request, until cancelled."""
    idle_checks: dict[tuple[Any, Any], int] = {}
    while True:
        await asyncio.sleep(server.config.timeout_keep_alive / _CHECKS_A_TIMEOUT)
        connections: set[Any] = server.server_state.connections
        # `cycle` is a connection's latest request, so a new request starts a new count.
        idle = [(each, each.cycle) for each in connections if not each.cycle or each.cycle.response_complete]
        idle_checks = {key: idle_checks.get(key, 0) + 1 for key in idle}
        for (connection, _), checks in idle_checks.items():
            if checks > _CHECKS_A_TIMEOUT:
                connection.shutdown()
