"""The smallest useful record, for help texts and the API page: a reset that the control does not see."""

import json

EXAMPLE_MEASUREMENT = json.dumps(
    {
        "test_name": "web_connectivity",
        "input": "https://news.example/",
        "test_keys": {
            "queries": [{"hostname": "news.example", "answers": [{"ipv4": "203.0.113.7"}]}],
            "tcp_connect": [{"ip": "203.0.113.7", "port": 443, "status": {"success": True}}],
            "tls_handshakes": [{"server_name": "news.example", "failure": "connection_reset"}],
            "control": {"dns": {"addrs": ["203.0.113.7"]}, "http_request": {"status_code": 200}},
        },
    },
    separators=(",", ":"),
)
