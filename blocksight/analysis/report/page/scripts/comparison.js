// What `--compare DAY` found newly blocked or unblocked for the chosen network and mechanism.

/** The counts of a site before the day, and since. */
function sidesOf({ series }, counter) {
  const sides = [noCounts(), noCounts()];
  for (const [day, counts] of counter.byDay(series)) {
    if (day !== UNDATED) addCounts(sides[Number(REPORT.days[day] >= REPORT.comparison.day)], counts);
  }
  return sides;
}

/** The sentences of `comparison_totals` in phrases.py. */
function comparisonTotals(items, sides, country) {
  const { day } = REPORT.comparison;
  const changed = (kind) => number(items.filter(({ change }) => change === kind).length);
  const findings = [...sides].filter(([row]) => row.grade === "repeated").map(([, both]) => both.map(decided));
  const untested = {
    before: findings.filter(([before]) => !before).length,
    since: findings.filter(([before, since]) => before && !since).length,
  };
  return [
    [...sides.values()].some((both) => both.every(decided))
      ? `From ${day} on: ${changed("newly_blocked")} newly blocked, ${changed("unblocked")} unblocked.`
      : `Nothing could be compared: no site has a decided result on both sides of ${day}.`,
    country.has_gaps && ` ${REPORT.words.not_in_comparison}`,
    Object.entries(untested).map(([side, sites]) => sites && ` Not compared: ${plural(sites, "finding")} with no decided result ${side}.`),
  ];
}

function comparisonTable({ rows, counter, scope, country }) {
  const sides = new Map(rows.map((row) => [row, sidesOf(row, counter)]));
  const items = rows.flatMap((row) =>
    row.site.changes.filter((each) => each.scope === scope).map((each) => ({ ...each, row })));
  const where = ({ networks, throughout }) => [
    isolated(networksWords(networks)),
    throughout.length && small("; still blocked on ", isolated(networksWords(throughout))),
  ];
  const columns = [
    { head: "Site or app", kind: "name", cell: ({ row, change }) => siteButton(change, row.site) },
    { head: "Change", kind: "grade", cell: ({ change }) => badge(change) },
    { head: "On", cell: where },
    { head: "Blocked before", kind: "number", cell: ({ row }) => fraction(sides.get(row)[0]) },
    { head: "Blocked since", kind: "number", cell: ({ row }) => fraction(sides.get(row)[1]) },
    { head: "When (UTC)", cell: ({ when, link }) => outsideLink(link, when) },
  ];
  return [
    make("p", {}, comparisonTotals(items, sides, country)),
    items.length && pagedTable({ name: "comparison", columns, items, step: 10 }),
  ];
}
