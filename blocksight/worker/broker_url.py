"""A broker's URL, checked once, and safe to print.

Given the URL itself, kombu would accept any certificate, ignore a misspelt option, and take the end of a
password that holds a `/` for the virtual host, which it prints.
"""

import ssl
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from blocksight.core.errors import InvalidInputError

_HEARTBEAT_SECONDS = 30
_TLS_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


class BrokerUrl:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url.strip())
            secure = {"amqp": False, "amqps": True}[parts.scheme]
            port = parts.port or (5671 if secure else 5672)
            query = dict(parse_qsl(parts.query, strict_parsing=True))
            heartbeat = int(query.pop("heartbeat", _HEARTBEAT_SECONDS))
            tls = {name[4:]: query.pop(name) for name in _TLS_OPTIONS if secure and name in query}
            # An unescaped / ? or # in a password pushes the rest of it, and the @, out of the authority.
            if not parts.hostname or query or parts.fragment or "@" in parts.path:
                raise ValueError
            if not 0 < heartbeat < 1 << 16:
                raise ValueError
            parts.hostname.encode("idna")
        except (KeyError, ValueError):
            raise InvalidInputError(
                "the broker URL must read amqp[s]://[USER:PASSWORD@]HOST[:PORT][/VHOST], with the password "
                f"percent-encoded; its options are heartbeat and, for amqps, {', '.join(_TLS_OPTIONS)}"
            ) from None
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        self._name = f"{parts.scheme}://{host}:{port}{parts.path}"
        self.connection_options: dict[str, Any] = {
            "hostname": host,
            "port": port,
            "userid": unquote(parts.username or "guest"),
            "password": unquote(parts.password or "guest"),
            "virtual_host": unquote(parts.path[1:]) or "/",
            "heartbeat": heartbeat,
            "ssl": secure and {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": parts.hostname, **tls},
        }

    def __repr__(self) -> str:
        return self._name
