// The tables of apps and of sites, with a column for each network.

const SITE_COLUMNS_PX = 900;
const NETWORK_COLUMN_PX = 76;
const NETWORKS_ON_A_LINE = 3;

const openerId = (site) => `site:${site.id}`;

function siteLabel(site, { view }) {
  const open = view.site === site.name;
  const click = () => (open ? closeSite() : openSite(site));
  return [
    make("button", { id: openerId(site), class: "opener", "aria-expanded": open, click }, isolated(siteName(site))),
    // Letters of other scripts can look like Latin ones, so the ASCII name is shown too.
    site.unicode && small(site.name),
    site.category && small(isolated(categoryName(site.category))),
    site.corrections.some(({ was, now }) => was !== now) && small("corrected with labels"),
  ];
}

function networkColumn(network) {
  function cell(row) {
    const counts = row.networks.get(network)?.rate;
    if (!counts) return make("span", { class: "unseen" }, "not tested");
    return make("span", { class: heat(counts) }, decided(counts) ? fraction(counts) : "?");
  }
  return { head: networkLabel(network), kind: "cell", cell };
}

/** Takes the place of the network columns. Paper names every network; a narrow screen leaves most to the open site. */
function networkLine(row) {
  const networks = networksOf(row);
  if (unfolded.printing) {
    return [...groupBy(networks, (each) => each.grade)].map(([grade, group]) => make("p", { class: "by-network" },
      make("b", {}, `${words(grade)}: `),
      group.map(({ network, rate }) => `${network.asn}\u00a0${fraction(rate)}`).join(", ")));
  }
  const rest = networks.length - NETWORKS_ON_A_LINE;
  return make("p", { class: "chips" },
    networks.slice(0, NETWORKS_ON_A_LINE).map(({ network, rate }) =>
      make("span", { class: `chip ${heat(rate)}` }, isolated(network.asn), ` ${fraction(rate)}`)),
    rest > 0 && small(`and ${plural(rest, "more network")}`));
}

/** The networks that have a column now, and the buttons that turn to the others. */
function networkWindow(name, rows, { networks }, room) {
  const measured = networks.map((each) => each.network).filter((network) => rows.some((row) => row.networks.has(network)));
  const first = Math.min(unfolded.firstNetwork.get(name) ?? 0, measured.length - 1);
  const shown = measured.slice(first, first + room);
  function turn(label, to, possible) {
    function click() {
      if (!possible) return;
      unfolded.firstNetwork.set(name, to);
      render();
    }
    // A disabled button would lose the keyboard's focus.
    return make("button", { id: `${name}:${label}`, "aria-disabled": !possible, click }, label);
  }
  const turner = shown.length < measured.length && make("p", { class: "turner" },
    small(`Networks ${first + 1}–${first + shown.length} of ${number(measured.length)}, those that block first`),
    turn("Previous", Math.max(0, first - room), first > 0),
    turn("Next", first + room, first + room < measured.length));
  return { shown, turner };
}

function siteTable(name, rows, selection) {
  const room = Math.floor((byId("findings").clientWidth - SITE_COLUMNS_PX) / NETWORK_COLUMN_PX);
  const hasColumns = !isNarrow() && room >= Math.min(NETWORKS_ON_A_LINE, selection.networks.length);
  const { shown = [], turner } = hasColumns ? networkWindow(name, rows, selection, room) : {};
  function mechanism(row) {
    const names = row.mechanisms.map(([each]) => each);
    const main = blocksOf(row, selection).at(-1)?.mechanism ?? names[0] ?? "–";
    const others = names.filter((each) => each !== main).length;
    return [isolated(main), others && small(` +${others}`)];
  }
  function spread(row) {
    const { blocked, tested } = networkSpread(row);
    return `${number(blocked)}/${number(tested)}`;
  }
  const columns = [
    { head: name === "apps" ? "App" : "Site", kind: "name", cell: (row) => siteLabel(row.site, selection) },
    gradeColumn,
    ...rateColumns,
    undecidedColumn,
    { head: "Networks", kind: "number", cell: spread },
    { head: "Mechanism", kind: "mechanism", cell: mechanism },
    { head: "By day", kind: "days", cell: (row) => dayStrip(row.series, selection) },
    ...shown.map(networkColumn),
  ];
  const isOpen = (row) => row.site.name === selection.view.site;
  const below = (row) => (isOpen(row) ? siteDetail(row, selection) : !hasColumns && networkLine(row));
  return [turner, pagedTable({ name, columns, items: rows, step: 20, atLeast: rows.findIndex(isOpen) + 1, below })];
}

function drawSites(selection) {
  const apps = selection.listed.filter((row) => row.site.app);
  const sites = selection.listed.filter((row) => !row.site.app);
  const nothing = filterWords(selection) ? "No site matches these filters." : apps.length ? "No site has a blocked result." : nothingBlocked(selection);
  byId("apps-section").hidden = !apps.length;
  fill(byId("apps"), apps.length && siteTable("apps", apps, selection));
  fill(byId("sites"), sites.length ? siteTable("sites", sites, selection) : quiet(nothing));
}
