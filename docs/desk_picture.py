"""Makes docs/desk.png from the demo's simulated measurements."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

WIDTH = 1200
BLOCKSIGHT = Path(sys.executable).with_name("blocksight")


def main() -> None:
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        subprocess.run([BLOCKSIGHT, "watch", "--demo", "--state", folder], check=True)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        page = browser.new_page(viewport={"width": WIDTH, "height": 900}, offline=True)
        page.goto(Path(folder, "index.html").as_uri())
        page.locator(".wave .fold").click()
        bottom = page.locator("main").evaluate("main => main.getBoundingClientRect().bottom")
        page.screenshot(
            path=Path(__file__).with_name("desk.png"),
            full_page=True,
            clip={"x": 0, "y": 0, "width": WIDTH, "height": bottom + 16},
        )


if __name__ == "__main__":
    main()
