// Builds elements. Text from measurements enters the page only here, and only as text nodes.

const byId = (id) => document.getElementById(id);

/** Children may be nested lists. Leaving one out is written `condition && child`. */
function fill(node, children) {
  node.replaceChildren();
  for (const child of [children].flat(Infinity)) {
    if (child) node.append(child);
  }
  return node;
}

/** An attribute whose value is a function is a listener. */
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  return fill(node, children);
}

const make = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const draw = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Keeps a right-to-left name from reordering the text around it. */
const isolated = (text) => make("bdi", {}, text);
const small = (...children) => make("small", {}, children);
const quiet = (...children) => make("p", { class: "quiet" }, children);
const badge = (name) => make("span", { class: `badge ${name}` }, words(name));
const linkButton = (id, click, ...children) => make("button", { id, class: "link", click }, children);

/** A measurement without an id has no link, and stays text. */
function outsideLink(href, ...children) {
  if (!href) return make("span", {}, children);
  return make("a", { href, target: "_blank", rel: "noopener noreferrer" }, children);
}

const PRINT = matchMedia("print");
const PHONE = matchMedia("screen and (max-width: 1040px)");

/** How much of each table is unfolded. Unlike the view, this is not kept in the address. */
const unfolded = { printing: false, rows: new Map(), firstNetwork: new Map() };

/** Paper and phones have no room for a column a network. */
const isNarrow = () => unfolded.printing || PHONE.matches;

/**
 * A table that draws `step` rows until the reader asks for more, or prints it.
 *
 * A column is `{ head, cell(item), kind }`, where `kind` is a class. The first column names the row.
 * `below(item)` may give the content of a second, full-width row.
 */
function pagedTable({ name, columns, items, step, atLeast = 0, below = () => null }) {
  const table = make("table", { class: name },
    make("thead", {}, make("tr", {}, columns.map(({ head, kind = "" }) => make("th", { scope: "col", class: kind }, head)))));
  const group = (item) => {
    const cells = columns.map(({ head, cell, kind = "" }, index) => {
      if (!index) return make("th", { scope: "row", class: kind }, cell(item));
      // A phone has no header row, so it shows the label in the cell.
      return make("td", { class: kind, "data-label": typeof head === "string" ? head : "" }, cell(item));
    });
    const more = below(item);
    return make("tbody", {},
      make("tr", {}, cells),
      more && make("tr", { class: "below" }, make("td", { colspan: columns.length }, more)));
  };

  const place = small();
  const footer = make("div", { class: "pager" },
    make("button", { click: () => showMore(table.tBodies.length + 2 * step) }, "Show more"),
    make("button", { click: () => showMore(items.length) }, "Show all"),
    place);
  function extendTo(rows) {
    const added = items.slice(table.tBodies.length, rows).map(group);
    for (const each of added) table.append(each);
    footer.hidden = rows >= items.length;
    place.textContent = `${number(rows)} of ${number(items.length)} shown`;
    return added;
  }
  function showMore(rows) {
    unfolded.rows.set(name, rows);
    const heading = extendTo(rows)[0].querySelector("th");
    heading.tabIndex = -1;
    (heading.querySelector("button") ?? heading).focus();
  }

  extendTo(unfolded.printing ? items.length : Math.max(step, atLeast, unfolded.rows.get(name) ?? 0));
  return make("div", {}, table, footer);
}
