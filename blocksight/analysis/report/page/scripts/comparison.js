// What `--compare DAY` found newly blocked or unblocked, counted for the selection.

function comparisonTable({ listed, counter, view }) {
  const { day, changes } = REPORT.comparison;
  const rows = new Map(listed.map((row) => [row.site.id, row]));
  const items = changes.filter(({ site, networks, mechanism }) =>
    rows.has(site) && (!view.network || networks.includes(view.network)) && counter.chooses(mechanism));
  if (!items.length) return quiet("Nothing here was newly blocked or unblocked.");

  const sideColumn = (head, isOnSide) => ({
    head, kind: "number",
    cell: ({ site }) => fraction(counter.byDay(rows.get(site).series)
      .filter(([each]) => each !== UNDATED && isOnSide(REPORT.days[each]))
      .reduce((total, [, counts]) => addCounts(total, counts), noCounts())),
  });
  const columns = [
    { head: "Site or app", kind: "name", cell: ({ site, change }) => siteButton(change, REPORT.sites[site]) },
    { head: "Change", kind: "grade", cell: ({ change }) => badge(change) },
    { head: "On", cell: ({ networks }) => isolated(view.network || networksWords(networks)) },
    sideColumn("Blocked before", (each) => each < day),
    sideColumn("Blocked since", (each) => each >= day),
  ];
  return pagedTable({ name: "comparison", columns, items, step: 10 });
}
