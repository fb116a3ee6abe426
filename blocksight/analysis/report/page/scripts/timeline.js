// Incidents: when each block began and ended, with the measurements that fix those dates.

const least = (items, keyOf) => items.reduce((best, each) => (keyOf(each) < keyOf(best) ? each : best));
const earliest = (sightings) => least(sightings, (each) => milliseconds(each.time));
const latest = (sightings) => least(sightings, (each) => -milliseconds(each.time));

/** The dates of some networks' parts together. The latest clean measurement on any of them bounds the start. */
function joinedDates(dates) {
  const first = earliest(dates.map((each) => each.first_blocked));
  const clean = dates.map((each) => each.last_clean).filter((each) => each && each.time <= first.time);
  const last = least(dates, (each) => -milliseconds(each.last_blocked.time));
  return {
    last_clean: clean.length ? latest(clean) : null,
    first_blocked: first,
    last_blocked: last.last_blocked,
    first_clean: dates.every((each) => each.first_clean) ? last.first_clean : null,
  };
}

/** What `parts`, the largest first, saw of an incident. `note` relates their dates to the whole. */
function narrowed(incident, parts, mechanism) {
  const seen = { ...incident, ...incident.dates, parts, mechanism: mechanism || incident.mechanism };
  if (parts.length === incident.networks) return seen;
  Object.assign(seen, { mechanism: parts[0].mechanism, blocked: sum(parts.map((part) => part.blocked)) });
  const known = parts.map((part) => part.dates).filter(Boolean);
  if (!known.length) return { ...seen, note: "These dates are those of all networks together." };
  const dates = joinedDates(known);
  const elsewhere = dayOf(seen.first_blocked.time);
  return {
    ...seen,
    ...dates,
    state: dates.first_clean ? "ended" : incident.state,
    note: elsewhere < dayOf(dates.first_blocked.time) && `Another network blocked it from ${elsewhere}.`,
  };
}

/** A site's incidents on the chosen network and by the chosen mechanism, the oldest first. */
function incidentsOf({ site }, { view }) {
  return site.incidents.flatMap((incident) => {
    const parts = incident.parts.filter((part) =>
      (!view.network || part.network === view.network) && (!view.mechanism || part.mechanism === view.mechanism));
    return parts.length ? [narrowed(incident, parts, view.mechanism)] : [];
  });
}

const sightingLink = (label, { time, network, link }) =>
  outsideLink(link, `${label} `, make("span", { class: "tight" }, minuteOf(time)), " on ", isolated(network));

/** A day if both measurements are from it, and otherwise the two days. */
function between(before, after) {
  const [from, to] = [dayOf(before.time), dayOf(after.time)];
  return from === to ? `on ${from}` : `between ${from} and ${to}`;
}

const startHeadline = ({ last_clean: clean, first_blocked: blocked }) =>
  (clean ? `Began ${between(clean, blocked)}` : `Already blocked when first measured, on ${dayOf(blocked.time)}`);

function endHeadline({ state, last_blocked: blocked, first_clean: clean }) {
  if (clean) return `Ended ${between(blocked, clean)}`;
  const day = dayOf(blocked.time);
  return { ongoing: `Still blocked on ${day}`, stale: `Blocked on ${day}, and no longer measured`, ended: `Ended, last seen on ${day}` }[state];
}

function startWords(incident) {
  const { last_clean: clean, first_blocked: blocked, note } = incident;
  return make("div", { class: "dates" },
    make("b", {}, startHeadline(incident)),
    clean && sightingLink("last clean", clean),
    sightingLink("first blocked", blocked),
    note && small(note));
}

function endWords(incident) {
  const { last_blocked: blocked, first_clean: clean } = incident;
  return make("div", { class: "dates" },
    make("b", {}, endHeadline(incident)),
    sightingLink("last blocked", blocked),
    clean && sightingLink("first clean", clean));
}

const networksWords = (names) => (names.length > 1 ? plural(names.length, "network") : names[0]);

/** "dns.bogon on 3 networks", where all three block in that way. */
function howWords({ mechanism, parts }) {
  const others = parts.some((part) => part.mechanism !== mechanism) && " and others";
  return [isolated(mechanism), others, " on ", isolated(networksWords(parts.map((part) => part.network)))];
}

function incidentSentence(incident) {
  return make("div", { class: "incident" },
    make("p", {}, badge(incident.state), " ", howWords(incident),
      `, seen in ${plural(incident.blocked, "blocked measurement")}`),
    startWords(incident),
    endWords(incident));
}

/** Solid from the first blocked measurement to the last, and pale where the block may reach. */
function incidentBar(incident, axis) {
  function span(kind, from, to) {
    const start = Math.min(0.995, axis.place(from.time));
    return draw("rect", { class: kind, x: percent(start), width: percent(Math.max(0.005, axis.place(to.time) - start)), height: "100%" });
  }
  const { last_clean: before, first_blocked: first, last_blocked: last, first_clean: after } = incident;
  return draw("svg", { class: "span", "aria-hidden": true },
    draw("rect", { class: "track", y: "45%", width: "100%", height: "10%" }),
    span("reach", before ?? first, after ?? last),
    span("is-blocked", first, last));
}

/** Opens a site from another table. `row` tells it from the site's other buttons. */
const siteButton = (row, site) => linkButton(`open:${row}:${site.id}`, () => openSite(site), isolated(siteName(site)));

function timeline(selection) {
  const items = selection.listed.flatMap((row) => incidentsOf(row, selection).map((incident) => ({ site: row.site, incident })));
  if (!items.length) return quiet("No block here has enough measurements to be dated.");
  // News first: the latest starts, then the blocks that are older than the measurements.
  const began = ({ incident }) => (incident.last_clean ? milliseconds(incident.first_blocked.time) : 0);
  items.sort((one, other) => began(other) - began(one) || other.incident.blocked - one.incident.blocked);

  const axis = timeAxis(selection.country);
  const name = ({ site, incident }) => [
    siteButton(incident.first_blocked.time, site),
    small(howWords(incident)),
  ];
  const columns = [
    { head: "Site or app", kind: "name", cell: name },
    { head: axisLabels(axis, unfolded.printing ? 1 : 3), kind: "when", cell: ({ incident }) => incidentBar(incident, axis) },
    { head: "Start (UTC)", kind: "date", cell: ({ incident }) => startWords(incident) },
    { head: "End (UTC)", kind: "date", cell: ({ incident }) => endWords(incident) },
  ];
  return pagedTable({ name: "incidents", columns, items, step: 6 });
}
