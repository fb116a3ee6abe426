// Shows the view in the heading and the filter boxes. They never hold a state of their own.

const controlOf = (key) => byId(`filter-${key}`);

function setOptions(key, value, options) {
  const box = controlOf(key);
  const listed = JSON.stringify(options);
  // Replacing the options would close a list that is open.
  if (box.listed !== listed) fill(box, options.map(([each, text]) => make("option", { value: each }, text)));
  box.listed = listed;
  box.value = value;
}

function drawControls(selection) {
  const { view, country } = selection;
  const possible = choices(country);
  const options = (values, name) => [["", "All"], ...values.map((value) => [value, name(value)])];
  const categories = possible.category.sort((one, other) => categoryName(one).localeCompare(categoryName(other)));
  const grades = GRADES.filter((grade) => grade === view.evidence || ({ blocked_another_way: view.mechanism, dismissed: REPORT.overruled.length }[grade] ?? true));

  setOptions("country", view.country, [...COUNTRIES.keys()].map((code) => [code, countryName(code)]));
  setOptions("network", view.network, [["", "All"], ...networkOrder(country).map((network) => [network.asn, networkName(network)])]);
  setOptions("mechanism", view.mechanism, options(possible.mechanism, String));
  setOptions("category", view.category, options(categories, categoryName));
  setOptions("evidence", view.evidence, options(grades, words));
  controlOf("country").parentElement.hidden = COUNTRIES.size < 2;
  controlOf("category").parentElement.hidden = !categories.length;
  if (controlOf("search").value !== view.search) controlOf("search").value = view.search;
  byId("shares").checked = Boolean(view.shares);
  byId("download").disabled = !selection.listed.length;
}

/** The networks that block come first, in an order that no filter changes. */
function networkOrder(country) {
  country.networkOrder ??= networkRows(gradedRows(country, null, "", new Counter(""))).map((row) => row.network);
  return country.networkOrder;
}

function drawHeading(selection, missing) {
  const { country, counts } = selection;
  const { days } = timeAxis(country);
  const filters = filterWords(selection);
  const title = `Signs of blocking in ${countryName(country.code)}`;
  byId("title").textContent = title;
  document.title = filters ? `${title}: ${filters}` : title;
  // Each printed sheet names the filters, since sheets get separated.
  document.documentElement.style.setProperty("--running-title", `"${CSS.escape(document.title)}"`);
  byId("span").textContent = days.length ? `${days[0]} to ${days.at(-1)} (UTC)` : "";
  fill(byId("showing"), [
    make("b", {}, filters ? "Filters: " : "No filters. "),
    filters && [isolated(filters), ". "],
    `${plural(sum(counts), "measurement")} of ${sitesWords(selection.rows.map((row) => row.site))}.`,
  ]);
  byId("clear").hidden = !filters;
  byId("missing").hidden = !missing.length;
  byId("missing").textContent = `The address asks for something that this report does not have, so that is ignored: ${missing.join("; ")}.`;
}
