"""Makes docs/report.png from simulated measurements of one invented country."""

import random
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from playwright.sync_api import sync_playwright

from blocksight_training.simulate.render import render
from blocksight_training.simulate.visit import visit
from blocksight_training.simulate.world import DAYS, FIRST_DAY, build_world

ROWS = 20_000
WIDTH, SITES_SHOWN = 1400, 4
DARK_DAYS = range(40, 43)
NETWORK_NAMES = ("Northern Telecom", "Mobile One", "Valley Cable", "Skylink")
BLOCKSIGHT = Path(sys.executable).with_name("blocksight")


def write_measurements(path: Path) -> None:
    chance = random.Random(3)
    world = build_world(chance, 9_000)
    networks = [network for network in world.networks if network.country == "XC"]
    # A simulated address can be a real one, which no picture should call blocked.
    sites = [site for site in world.sites if site.route[0].endswith(".example/")]
    with path.open("wb") as stream:
        for row in range(ROWS):
            elapsed = timedelta(days=DAYS * row / ROWS)
            if elapsed.days in DARK_DAYS:
                continue
            network, site = chance.choice(networks), chance.choice(sites)
            record = visit(chance, network, site, world.block_on(network, site, elapsed.days))
            document = render(chance, record, network, FIRST_DAY + elapsed, row)
            document["probe_network_name"] = NETWORK_NAMES[networks.index(network)]
            document |= {"report_id": f"simulated-{row}", "measurement_uid": None}
            stream.write(msgspec.json.encode(document) + b"\n")


def main() -> None:
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_measurements(Path(folder, "simulated.jsonl"))
        subprocess.run(
            [BLOCKSIGHT, "classify", "simulated.jsonl", "-o", "results.csv"], cwd=folder, check=True
        )
        subprocess.run([BLOCKSIGHT, "report", "results.csv", "-o", "report.html"], cwd=folder, check=True)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        page = browser.new_page(viewport={"width": WIDTH, "height": 900}, offline=True)
        page.goto(Path(folder, "report.html").as_uri())
        row = page.locator("table.sites > tbody").nth(SITES_SHOWN - 1)
        bottom = row.evaluate("row => row.getBoundingClientRect().bottom")
        # The picture travels without its caption.
        page.locator(".kicker").evaluate(
            "line => line.textContent = 'Simulated measurements of an invented country'"
        )
        page.screenshot(
            path=Path(__file__).with_name("report.png"),
            full_page=True,
            clip={"x": 0, "y": 0, "width": WIDTH, "height": bottom},
        )


if __name__ == "__main__":
    main()
