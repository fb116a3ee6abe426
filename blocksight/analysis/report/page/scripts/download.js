// The current view as CSV: a row for every listed app and site, however few of them are on screen.

/** As in blocksight/core/tables/cells.py: a spreadsheet would run such a cell as a formula. */
const NEEDS_GUARD = /^(['\t\r\n]|[\s\x00-\x1f]*[=+\-@＝＋－＠])/;

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${NEEDS_GUARD.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

/** Columns that `report -o findings.csv` has too keep its names. */
function csvRecord(row, selection) {
  const { site, counts, during } = row;
  const rounded = (share) => (decided(counts) ? Number(share.toFixed(4)) : null);
  const days = measuredDays(row, selection);
  const spread = networkSpread(row);
  const incident = blocksOf(row, selection).at(-1);
  const example = examplesOf(row, selection).findLast((each) => !row.mechanisms.length || each.mechanism === row.mechanisms[0][0]);
  return {
    country: site.country,
    site: site.name,
    kind: site.app ? "app" : "site",
    category: site.category,
    evidence: row.grade,
    measurements: sum(counts),
    ...Object.fromEntries(OUTCOMES.map((outcome, index) => [outcome, counts[index]])),
    blocked_share: rounded(counts[BLOCKED] / decided(counts)),
    share_low: rounded(wilson(counts)[0]),
    share_high: rounded(wilson(counts)[1]),
    networks_blocked: spread.blocked,
    networks_tested: spread.tested,
    days_blocked: days.blocked.length,
    days_tested: days.tested.length,
    first_blocked: days.blocked[0],
    last_blocked: days.blocked.at(-1),
    mechanisms: row.mechanisms.map(([name, count]) => `${name} ${count}`).join("; "),
    networks: networksOf(row).filter((each) => each.counts[BLOCKED]).map((each) => each.network.asn).join("; "),
    blocked_on: networksOf(row).filter((each) => each.counts[BLOCKED])
      .map((each) => `${each.network.asn} ${each.counts[BLOCKED]}/${decided(each.counts)}`).join("; "),
    extent: counts[BLOCKED] ? (row.partial ? "partial" : "full") : null,
    unproven: row.unproven ?? 0,
    blocked_during: during?.[BLOCKED],
    ok_during: during?.[OK],
    incident_id: incident?.id,
    incident_state: incident?.state,
    last_clean_time: incident?.last_clean?.time,
    last_clean_url: incident?.last_clean?.link,
    first_blocked_time: incident?.first_blocked.time,
    first_blocked_url: incident?.first_blocked.link,
    reason: example?.reason,
    explorer_url: example?.link,
    filters: [REPORT.scope, filterWords(selection)].filter(Boolean).join("; "),
    ...REPORT.stamps,
  };
}

function saveCsv(name, lines) {
  // The byte order mark makes Excel read it as UTF-8.
  const file = new Blob(["\ufeff", ...lines.map((line) => `${line.map(csvCell).join(",")}\r\n`)], { type: "text/csv" });
  const href = URL.createObjectURL(file);
  make("a", { href, download: `${name.replace(/[^\w.-]+/g, "_").slice(0, 90)}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function downloadCsv(selection) {
  const records = selection.listed.map((row) => csvRecord(row, selection));
  const parts = ["country", ...FILTERS, "search"].map((key) => selection.view[key]).filter(Boolean);
  saveCsv(`blocksight-${parts.join("-")}`, [Object.keys(records[0]), ...records.map(Object.values)]);
}
