// Joins the address, the controls and the figures. Any change goes through `show`.

let current = null;
let missingFromAddress = [];

const selectionKey = (view) => JSON.stringify(["country", ...FILTERS, "search"].map((key) => view[key]));

function render() {
  // Drawing replaces elements, and their ids carry the keyboard's focus over.
  const focused = document.activeElement.id;
  drawHeading(current, missingFromAddress);
  drawControls(current);
  fill(byId("events"), eventCards(current));
  fill(byId("answer"), searchAnswer(current));
  fill(byId("tiles"), tiles(current));
  fill(byId("daily"), dailyChart("days", current.series, current));
  fill(byId("mechanisms"), mechanismTable(current));
  if (REPORT.comparison) fill(byId("comparison"), comparisonTable(current));
  fill(byId("timeline"), timeline(current));
  drawSites(current);
  fill(byId("signatures"), signatureTable(current));
  byId("categories-section").hidden = !Object.keys(REPORT.categories).length;
  fill(byId("categories"), categoryTable(current));
  fill(byId("networks"), networkTable(current));
  fill(byId("outages"), outageTable(current));
  if (focused && (document.activeElement.id !== focused || document.activeElement.hidden)) {
    const same = byId(focused);
    (same && !same.hidden ? same : byId("showing")).focus({ preventScroll: Boolean(same) });
  }
}

function show({ view, missing }) {
  if (!current || selectionKey(view) !== selectionKey(current.view)) {
    unfolded.rows.clear();
    unfolded.firstNetwork.clear();
  }
  current = select(view);
  missingFromAddress = missing;
  render();
}

/** Another country may lack the chosen network or site. Those are dropped, and the rest is kept. */
function change(changes, { replace = false } = {}) {
  show({ view: validView({ ...current.view, ...changes }).view, missing: [] });
  writeAddress(current.view, { replace });
}

function focusDetail() {
  if (!byId("detail")) return;
  byId("detail").focus({ preventScroll: true });
  byId("detail").closest("tbody").scrollIntoView();
}

/** The button that opened the site gets the focus back when it closes. */
let openedFrom = null;

function openSite(site) {
  openedFrom = document.activeElement.id;
  change({ site: site.name });
  focusDetail();
}

function closeSite() {
  const { site } = current.listed.find((row) => row.site.name === current.view.site);
  // Keep the rows that opening unfolded, or the site's own row would go.
  const table = byId("detail").closest("table");
  unfolded.rows.set(table.className, table.tBodies.length);
  change({ site: "" });
  const opener = openedFrom?.endsWith(`:${site.id}`) && byId(openedFrom);
  (opener || byId(openerId(site)) || byId("findings")).focus();
}

function followAddress() {
  const before = current?.view.site;
  show(readAddress());
  if (current.view.site && current.view.site !== before) focusDetail();
}

function setPrinting(printing) {
  if (unfolded.printing === printing) return;
  unfolded.printing = printing;
  render();
}

function listen() {
  for (const key of ["country", ...FILTERS]) {
    controlOf(key).addEventListener("change", (event) => change({ [key]: event.target.value }));
  }
  // One search is one step for Back, however many keys it takes.
  let typedAt = null;
  controlOf("search").addEventListener("input", (event) => {
    change({ search: event.target.value, site: "" }, { replace: typedAt === location.hash });
    typedAt = location.hash;
  });
  controlOf("search").addEventListener("change", () => (typedAt = null));
  byId("shares").addEventListener("change", (event) => change({ shares: event.target.checked ? "1" : "" }));
  byId("clear").addEventListener("click", () => change({ ...NO_FILTERS, search: "" }));
  byId("download").addEventListener("click", () => downloadCsv(current));
  byId("print").addEventListener("click", () => print());
  // A link to a part of the page would overwrite the view in the address.
  for (const button of document.querySelectorAll("[data-jump]")) {
    button.addEventListener("click", () => {
      byId(button.dataset.jump).focus({ preventScroll: true });
      byId(button.dataset.jump).scrollIntoView();
    });
  }

  addEventListener("popstate", followAddress);
  // Chromium reports screen media once more after `beforeprint`, just as it counts the sheets.
  let inPrintJob = false;
  addEventListener("beforeprint", () => setPrinting((inPrintJob = true)));
  addEventListener("afterprint", () => {
    inPrintJob = false;
    setPrinting(PRINT.matches);
  });
  PRINT.addEventListener("change", () => setPrinting(inPrintJob || PRINT.matches));
  // A phone's address bar changes the height all the time; only the width decides the columns.
  let width = innerWidth;
  addEventListener("resize", () => {
    if (width !== innerWidth && !unfolded.printing) render();
    width = innerWidth;
  });
}

byId("loading").hidden = true;
if (COUNTRIES.size) {
  byId("main").hidden = false;
  unfolded.printing = PRINT.matches;
  followAddress();
  // A link must keep its country when a later report lists another one first.
  if (!location.hash) writeAddress(current.view, { replace: true });
  listen();
}
