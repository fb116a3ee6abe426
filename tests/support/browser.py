"""A real browser that reaches this machine alone."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support.programs import require_program


@contextmanager
def local_browser(*names):
    """Each of `names` leads to this machine too."""
    rules = [*(f"MAP {name} 127.0.0.1" for name in names), "MAP * ~NOTFOUND", "EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=require_program("chromium", "chromium"),
            args=[
                f"--host-resolver-rules={', '.join(rules)}",
                "--disable-background-networking",
                "--disable-gpu",
            ],
        )
