"""What the pages about apps say is what the code does."""

import re
from pathlib import Path

import msgspec

from support.apps import simulate_app

DOCS = Path(__file__).parents[3] / "docs"


def test_the_example_of_a_new_test_works():
    module = {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", (DOCS / "adding-a-test.md").read_text(), re.S)[1], module)
    text = simulate_app("signal", "handshake reset").document.decode()
    text = text.replace("storage.signal.org", "chat1.pigeon.example").replace(
        "cdsi.signal.org", "chat2.pigeon.example"
    )

    finding = msgspec.json.decode(text, type=module["NETTEST"]).observe(None, None).finding

    assert finding.reason == "Both of Pigeon's chat hosts failed (the TLS handshake was reset)"
