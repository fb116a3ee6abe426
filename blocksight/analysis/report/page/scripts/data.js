// Unpacks what data.py and cells.py embedded.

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

/** Turns the positions that one list has in another into the things themselves. */
function linkReport() {
  const countries = new Map(REPORT.countries.map((country) => [country.code, { ...country, sites: [], networks: [] }]));
  REPORT.networks.forEach((network, id) => {
    countries.get(network.country).networks.push(Object.assign(network, { id }));
  });
  REPORT.sites.forEach((site, id) => {
    countries.get(site.country).sites.push(Object.assign(site, { id, series: [], examples: [], incidents: [] }));
  });
  for (const example of REPORT.examples) {
    REPORT.sites[example.site].examples.push(Object.assign(example, { network: REPORT.networks[example.network] }));
  }
  for (const incident of REPORT.incidents) REPORT.sites[incident.site].incidents.push(incident);
  linkSeries();
  return countries;
}

const COUNTRIES = linkReport();
const siteName = (site) => site.unicode ?? site.name;
const categoryName = (code) => REPORT.categories[code] ?? "Not in the test lists";
