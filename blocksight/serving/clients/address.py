"""Where a v2 server is, from what a user or the KServe controller wrote."""

from typing import NamedTuple
from urllib.parse import quote, urlsplit

from blocksight.core.errors import InvalidInputError

UNTRUSTED = "the server's TLS certificate is not trusted"


class Address(NamedTuple):
    host: str
    port: int
    tls: bool
    prefix: str
    authority: str
    """As it was written, since a gateway routes on it."""

    @classmethod
    def parse(cls, text: str, tls: bool = False) -> "Address":
        """Read HOST, HOST:PORT or an http(s) URL, which may end in a gateway's prefix or a model's route."""
        try:
            url = urlsplit(text.strip() if "://" in text else f"//{text.strip()}")
            tls = tls or url.scheme == "https"
            port = url.port or (443 if tls else 80)
            if url.scheme not in ("", "http", "https") or not url.hostname or "@" in url.netloc:
                raise ValueError
            if " " in url.netloc or not url.netloc.isprintable():
                raise ValueError
            url.hostname.encode("idna")
        except ValueError:
            # The text is not repeated: it may hold a password.
            raise InvalidInputError(
                "a server's address must be HOST, HOST:PORT or an http(s) URL, with no user or password"
            ) from None
        prefix = f"{url.path}/".partition("/v2/")[0].rstrip("/")
        return cls(url.hostname, port, tls, quote(prefix, "/%"), url.netloc)

    @property
    def endpoint(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def model_path(self, name: str, version: str = "") -> str:
        versioned = f"/versions/{quote(version, '')}" if version else ""
        return f"{self.prefix}/v2/models/{quote(name, '')}{versioned}"
