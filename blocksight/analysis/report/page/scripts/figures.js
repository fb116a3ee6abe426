// The figures that sum up a selection: tiles, mechanisms, categories, networks and failing connections.

const rateColumns = [
  { head: "Blocked", kind: "number", cell: ({ counts, rate = counts }) => fraction(rate) },
  { head: "95% interval", kind: "tight", cell: ({ counts, rate = counts }) => [intervalBar(rate), small(intervalWords(rate) || "–")] },
];
const undecidedColumn = { head: "Undecided", kind: "number", cell: ({ counts }) => number(undecided(counts)) };
const gradeColumn = { head: "Evidence", kind: "grade", cell: ({ grade, qualifiers }) => [badge(grade), qualifiers.map((word) => small(` ${word}`))] };
const repeatedColumn = {
  head: "Sites blocked repeatedly", kind: "number",
  cell: ({ repeated, tested }) => `${number(repeated)} of ${number(tested)}`,
};

const networkLabel = (network) => [isolated(network.asn), network.name && [" ", make("bdi", { class: "network-name" }, network.name)]];

/** A name that sets a filter when pressed. */
const filterButton = (key, value, label) => linkButton(`${key}:${value}`, () => change({ [key]: value }), label);

function tiles({ rows, counts, networks, view }) {
  const tile = (figure, label, note, kind = "") => make("div", { class: `tile ${kind}` }, make("b", {}, figure), make("span", {}, label), small(note));
  const graded = (grade) => rows.filter((row) => row.grade === grade);
  const web = (some) => some.filter((row) => !row.site.app);
  const apps = rows.filter((row) => row.site.app);
  const repeated = web(graded("repeated")).length;
  const repeatedApps = graded("repeated").length - repeated;
  const [sporadic, single] = ["sporadic", "single"].map((grade) => web(graded(grade)).length);
  const by = view.mechanism ? ` by ${view.mechanism}` : "";
  return [
    (web(rows).length || !apps.length) && tile(number(repeated), `${noun(repeated, "site")} blocked repeatedly${by}`,
      `of ${plural(web(rows).length, "site")} tested on ${plural(networks.length, "network")}`, repeated ? "alarm" : ""),
    apps.length && tile(number(repeatedApps), `${noun(repeatedApps, "app")} blocked repeatedly${by}`,
      `of ${plural(apps.length, "app")} tested`, repeatedApps ? "alarm" : ""),
    web(rows).length && tile(number(sporadic + single), `${noun(sporadic + single, "site")} with weaker evidence`,
      `${number(sporadic)} sporadic, ${number(single)} seen blocked once`),
    tile(decided(counts) ? `${((100 * counts[BLOCKED]) / decided(counts)).toFixed(1)}%` : "–",
      `of decided measurements blocked${by}`,
      decided(counts)
        ? `${number(counts[BLOCKED])} of ${number(decided(counts))}; 95% interval ${intervalWords(counts)}`
        : "none decided"),
    tile(number(undecided(counts)), `${noun(undecided(counts), "measurement")} undecided`,
      `${number(counts[DOWN])} down, ${number(counts[UNKNOWN])} unknown, ${number(counts[FAILING])} set aside`),
  ];
}

/** Nearly every busy site has a stray timeout, so only the commonest mechanism of a network that blocks it counts. */
function mainMechanisms(row, counter) {
  const blocking = row.series.filter((each) => row.networks.get(each.network).grade === "repeated");
  const groups = blocking.length ? [...groupBy(blocking, (each) => each.network).values()] : [row.series];
  return new Set(groups.flatMap((series) => counter.byMechanism(series).slice(0, 1).map(([name]) => name)));
}

function mechanismTable(selection) {
  const { rows, counter } = selection;
  const found = new Map();
  for (const row of rows) {
    for (const [mechanism, measurements] of row.mechanisms) {
      entry(found, mechanism, () => ({ mechanism, measurements: 0, sites: 0 })).measurements += measurements;
    }
    if (row.grade !== "repeated") continue;
    for (const mechanism of (row.mainMechanisms ??= mainMechanisms(row, counter))) found.get(mechanism).sites++;
  }
  const items = [...found.values()].sort((one, other) => other.measurements - one.measurements);
  if (!items.length) return quiet(nothingBlocked(selection));
  const name = ({ mechanism, measurements }) => [
    filterButton("mechanism", mechanism, isolated(mechanism)),
    small(REPORT.mechanisms[mechanism]),
    shareBar(measurements / items[0].measurements),
  ];
  const columns = [
    { head: "Mechanism", cell: name },
    { head: "Blocked", kind: "number", cell: ({ measurements }) => number(measurements) },
    { head: "Sites", kind: "number", cell: ({ sites }) => number(sites) },
  ];
  return [
    pagedTable({ name: "mechanisms", columns, items, step: 4 }),
    small("“Sites” are those that some network blocks repeatedly, mostly in this way."),
  ];
}

function categoryTable({ rows }) {
  const items = [...groupBy(rows.filter((row) => !row.site.app), (row) => categoryOf(row.site))].map(([code, group]) => ({
    code,
    tested: group.length,
    repeated: group.filter((row) => row.grade === "repeated").length,
    counts: group.reduce((total, row) => addCounts(total, row.counts), noCounts()),
  }));
  if (!items.length) return quiet("No site matches.");
  items.sort((one, other) => other.repeated - one.repeated || other.tested - one.tested);
  const name = ({ code }) => filterButton("category", code, isolated(categoryName(code)));
  return pagedTable({ name: "categories", columns: [{ head: "Category", cell: name }, repeatedColumn, ...rateColumns], items, step: 10 });
}

function networkTable({ networks, rows }) {
  if (!networks.length) return quiet("No network matches.");
  const outcomeColumn = (head, outcome) => ({ head, kind: "number", cell: ({ counts }) => number(counts[outcome]) });
  const columns = [
    { head: "Network", cell: ({ network }) => filterButton("network", network.asn, networkLabel(network)) },
    rows.some((row) => row.site.app) ? { ...repeatedColumn, head: "Sites and apps blocked repeatedly" } : repeatedColumn,
    ...rateColumns,
    outcomeColumn("Down", DOWN),
    outcomeColumn("Unknown", UNKNOWN),
    outcomeColumn("Set aside", FAILING),
  ];
  return pagedTable({ name: "networks", columns, items: networks, step: 10 });
}

function outageTable({ rows, counter }) {
  const found = new Map();
  for (const { site, series } of rows.filter((row) => row.counts[FAILING])) {
    for (const each of series) {
      counter.eachSetAside([each], (day, measurements, blocked) => {
        const key = `${each.network.id} ${day}`;
        const outage = entry(found, key, () => ({ key, network: each.network, day, measurements: 0, blocked: 0, sites: new Set() }));
        outage.measurements += measurements;
        outage.blocked += blocked;
        outage.sites.add(site);
      });
    }
  }
  if (!found.size) return quiet("No probe's whole connection was seen to fail.");
  const columns = [
    { head: "Network", cell: ({ network }) => networkLabel(network) },
    { head: "When (UTC)", cell: ({ key, day }) => (day === UNDATED ? "no usable time" : `${REPORT.days[day]} ${REPORT.outages[key]}`) },
    { head: "Set aside", kind: "number", cell: ({ measurements }) => number(measurements) },
    { head: "Sites", kind: "number", cell: ({ sites }) => number(sites.size) },
    { head: "Had been scored blocked", kind: "number", cell: ({ blocked }) => number(blocked) },
  ];
  return pagedTable({ name: "outages", columns, items: [...found.values()].sort((one, other) => one.day - other.day), step: 5 });
}
