// The open site: its dates, days, networks, URLs and the measurements to check.

function explorerChart({ site }, { country, network }) {
  const { days } = timeAxis(country);
  if (!days.length || !site.from_ooni) return null;
  const query = new URLSearchParams({
    probe_cc: country.code,
    ...(network && { probe_asn: network.asn }),
    ...(!site.app && { domain: site.name }),
    test_name: site.app ?? "web_connectivity",
    since: days[0],
    until: dayOf(new Date(milliseconds(days.at(-1)) + DAY_MS).toISOString()),
    axis_x: "measurement_start_day",
  });
  return make("p", {}, outsideLink(`https://explorer.ooni.org/chart/mat?${query}`, "All measurements of these days in OONI Explorer, with OONI's own verdicts"));
}

/** The columns that a site's networks and its URLs share. Each item has `counts` and `series`. */
function partColumns(selection) {
  const mechanisms = ({ series }) => selection.counter.byMechanism(series).map(([name]) => name).join(", ") || "–";
  return [
    ...rateColumns,
    undecidedColumn,
    { head: "Mechanism", kind: "mechanism", cell: mechanisms },
    { head: "By day", kind: "days", cell: ({ series }) => dayStrip(series, selection) },
  ];
}

function siteNetworks(row, selection) {
  const series = groupBy(row.series, (each) => each.network);
  const items = networksOf(row).map((each) => ({ ...each, series: series.get(each.network) }));
  const columns = [{ head: "Network", cell: ({ network }) => networkLabel(network) }, gradeColumn, ...partColumns(selection)];
  return pagedTable({ name: "site-networks", columns, items, step: 8 });
}

/** URLs are text, never links: a blocked page may be unsafe for the reader to open. */
function siteUrls(row, selection) {
  const items = [...groupBy(row.series, (each) => each.url)].map(([url, series]) =>
    ({ url: REPORT.urls[url], series, counts: selection.counter.total(series) }));
  items.sort((one, other) => leastShare(other) - leastShare(one));
  const name = ({ url }) => (url === null ? "Other URLs, together" : isolated(url || "No URL"));
  const columns = [{ head: "URL", cell: name }, ...partColumns(selection)];
  return pagedTable({ name: "site-urls", columns, items, step: 8 });
}

/** The first, the last, and some between. */
function spreadOut(items, most) {
  if (items.length <= most) return items;
  return Array.from({ length: most }, (_, index) => items[Math.round((index * (items.length - 1)) / (most - 1))]);
}

function siteReasons(row, selection) {
  const examples = groupBy(examplesOf(row, selection), (example) => example.mechanism);
  const counts = new Map(row.mechanisms);
  const reason = ([text, group]) => make("div", { class: "reason" },
    make("p", {}, isolated(text)),
    make("p", { class: "examples" }, spreadOut(group, 4).map(({ link, time, network }) =>
      outsideLink(link, isolated(network.asn), time && ` ${minuteOf(time)}`))));
  return [...new Set([...counts.keys(), ...examples.keys()])].map((mechanism) => {
    const reasons = [...groupBy(examples.get(mechanism) ?? [], (example) => example.reason)];
    reasons.sort((one, other) => other[1].length - one[1].length);
    return make("div", { class: "how" },
      make("p", {},
        make("b", {}, isolated(mechanism)),
        ` (${counts.has(mechanism) ? plural(counts.get(mechanism), "measurement") : "set aside"}): ${REPORT.mechanisms[mechanism]}`),
      reasons.length ? reasons.slice(0, 3).map(reason) : quiet("To stay small, this page holds no example of these."));
  });
}

function withoutIncident(row, selection) {
  const { blocked } = measuredDays(row, selection);
  if (row.grade === "dismissed") return quiet("Its incident was dismissed or withdrawn.");
  if (!blocked.length) return quiet("No day has a blocked measurement.");
  const days = blocked.length > 1 ? `${number(blocked.length)} days from ${blocked[0]} to ${blocked.at(-1)}` : blocked[0];
  if (row.during) return quiet(`Blocked on ${days}, when nearly every site was.`);
  return quiet(`Blocked on ${days}. These measurements are too few, or too scattered, to date the start of a block.`);
}

/** What labels did to a site's verdicts; nothing if it has none. */
function correctionWords({ site }, { network }) {
  const own = site.corrections.filter((each) => !network || each.network === network);
  const kinds = groupBy(own, ({ was, now }) => (was === now ? `confirmed as ${now}` : `corrected from ${words(was)} to ${now}`));
  const parts = [...kinds].map(([what, group]) => `${plural(sum(group.map((each) => each.labels)), "verdict")} ${what}`);
  return parts.length && `Checked with labels: ${LISTS.format(parts)}.`;
}

function siteDetail(row, selection) {
  const { site } = row;
  const incidents = blocksOf(row, selection);
  const part = (heading, ...children) => make("div", {}, make("h4", {}, heading), children);
  const keydown = (event) => event.key === "Escape" && closeSite();
  return make("div", { id: "detail", role: "region", "aria-labelledby": "detail-name", tabindex: -1, keydown },
    make("div", { class: "detail-head" },
      make("h3", { id: "detail-name" }, isolated(siteName(site))),
      make("button", { id: "close", class: "screen-only", click: closeSite }, "Close")),
    make("p", {}, `On all days: ${countsWords(row.counts)}. `, make("b", {}, correctionWords(row, selection))),
    make("div", { class: "panes" },
      part("When", incidents.length ? incidents.map(incidentSentence) : withoutIncident(row, selection)),
      part("By day", dailyChart("site-days", row.series, selection))),
    !site.app && part("By URL, on all days", siteUrls(row, selection)),
    part("By network", siteNetworks(row, selection)),
    part("Measurements to check", make("div", { class: "panes" }, siteReasons(row, selection)), explorerChart(row, selection)));
}
