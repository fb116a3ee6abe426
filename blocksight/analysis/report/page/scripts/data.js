// Unpacks what data.py, cells.py and judgements.py embedded.

const DAY_MS = 86_400_000;

function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate")));
}

async function readColumn({ dataset, textContent }) {
  const Column = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array }[dataset.bytes];
  return [dataset.column, new Column(await inflate(textContent).arrayBuffer())];
}

const REPORT = await inflate(byId("data").textContent).json();
const COLUMNS = Object.fromEntries(await Promise.all([...document.querySelectorAll("[data-column]")].map(readColumn)));
/** Each has an entry for every cell. */
const { day: DAY, kind: KIND, count: COUNT } = COLUMNS;

/** A series is one URL on one network. It owns the cells from `start` to `end`. */
function linkSeries() {
  let start = 0;
  COLUMNS.cells.forEach((cells, index) => {
    const network = REPORT.networks[COLUMNS.network[index]];
    REPORT.sites[COLUMNS.site[index]].series.push({ network, url: COLUMNS.url[index], start, end: start + cells });
    start += cells;
  });
  // Days come as steps from the cell before, which wrap around as they did in cells.py.
  for (let at = 1; at < DAY.length; at++) DAY[at] += DAY[at - 1];
}

/** Names a choice of network and mechanism, under which the grades, blocks and changes are listed. */
const scopeKey = (network, mechanism) => `${network?.asn ?? ""} ${mechanism}`;

/** Turns the positions that one list has in another into the things themselves. */
function linkReport() {
  const countries = new Map(REPORT.countries.map((country) => [country.code, { ...country, sites: [], networks: [] }]));
  REPORT.networks.forEach((network, id) => {
    countries.get(network.country).networks.push(Object.assign(network, { id }));
  });
  REPORT.sites.forEach((site, id) => {
    countries.get(site.country).sites.push(Object.assign(site, { id, series: [], examples: [], corrections: [], blocks: [], changes: [], grades: new Map() }));
  });
  for (const example of REPORT.examples) {
    REPORT.sites[example.site].examples.push(Object.assign(example, { network: REPORT.networks[example.network] }));
  }
  for (const [site, network, was, now, labels] of REPORT.corrections) {
    REPORT.sites[site].corrections.push({ network: REPORT.networks[network], was, now, labels });
  }
  for (const block of REPORT.blocks) REPORT.sites[block.site].blocks.push(block);
  for (const each of REPORT.comparison?.changes ?? []) REPORT.sites[each.site].changes.push(each);
  COLUMNS.grade_site.forEach((site, at) => {
    const mechanism = REPORT.grades.mechanisms[COLUMNS.grade_mechanism[at]];
    REPORT.sites[site].grades.set(scopeKey(REPORT.networks[COLUMNS.grade_network[at] - 1], mechanism), at);
  });
  linkSeries();
  return countries;
}

const COUNTRIES = linkReport();
const siteName = (site) => site.unicode ?? site.name;
const categoryName = (code) => REPORT.categories[code] ?? "Not in the test lists";
