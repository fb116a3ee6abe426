// Reads out the numbers of the bar under the pointer or the finger.

function readOut({ target, clientX }) {
  const strip = target.closest?.("[data-counts]");
  if (!strip) return;
  const chart = strip.closest("figure");
  const columns = JSON.parse(strip.dataset.counts);
  const { left, width } = strip.getBoundingClientRect();
  const column = Math.max(0, Math.min(columns.length - 1, Math.floor(((clientX - left) / width) * columns.length)));
  const time = new Date(Date.parse(chart.dataset.start) + column * chart.dataset.hours * 3_600_000);
  const names = all(".legend span", chart).map((each) => each.textContent);
  const counts = columns[column].flatMap((count, index) => (count ? `${number(count)} ${names[index]}` : []));
  const words = `${minuteOf(time.toISOString()).replace("T", " ")} UTC on ${strip.dataset.network}`;
  chart.querySelector("output").textContent = `${words}: ${counts.join(", ") || "no measurement"}`;
}

addEventListener("pointermove", readOut);
addEventListener("pointerdown", readOut);
