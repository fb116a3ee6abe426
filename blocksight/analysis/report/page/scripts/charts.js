// The charts. They stretch with their box, so a narrow screen or paper needs no redrawing.

const LONGEST_GAP_DAYS = 14;
const percent = (share) => `${(100 * share).toFixed(3)}%`;

/** Gives each of a country's days a slot. A long gap, as a wrong clock leaves, shrinks to a marked break. */
function timeAxis(country) {
  if (country.axis) return country.axis;
  const slots = new Map();
  const breaks = [];
  let slot = 0;
  let previous = null;
  for (const day of [...new Set([...country.days, ...country.dark_days])].sort()) {
    const gap = previous ? (milliseconds(day) - milliseconds(previous)) / DAY_MS : 0;
    if (gap > LONGEST_GAP_DAYS) breaks.push(slot + 1);
    slot += gap > LONGEST_GAP_DAYS ? 2 : gap;
    slots.set(day, slot);
    previous = day;
  }
  const length = slot + 1;
  const days = [...slots.keys()];
  /** Where a day or a time lies, from 0 to 1. */
  function place(time) {
    const day = slots.has(dayOf(time)) ? dayOf(time) : days.findLast((each) => each < time);
    if (!day) return 0;
    return (slots.get(day) + Math.min(1, (milliseconds(time) - milliseconds(day)) / DAY_MS)) / length;
  }
  return (country.axis = { days, breaks, length, place, dark: country.dark });
}

/** At most `most` dates, each starting at its day. */
function axisLabels(axis, most) {
  const labels = [];
  let free = 0;
  for (const day of axis.days) {
    const at = axis.place(day);
    if (at < free - 1e-9 || (labels.length && at > 1 - 0.85 / most)) continue;
    labels.push(draw("rect", { class: "tick", x: percent(at), width: 1, height: 14 }), draw("text", { x: percent(at), dx: 4, y: 14 }, day));
    free = at + 1 / most;
  }
  return draw("svg", { class: "axis", "aria-hidden": true }, labels);
}

/** A round number that is at least `value`, and whose half is whole. */
function roundUp(value) {
  const unit = Math.max(2, 10 ** Math.floor(Math.log10(value / 2)));
  return Math.ceil(value / unit) * unit;
}

function dailyBars(axis, days, asShares) {
  const most = roundUp(Math.max(...days.map(([, counts]) => sum(counts))));
  const width = 1 / axis.length;
  const bars = days.map(([day, counts]) => {
    const x = axis.place(REPORT.days[day]);
    let top = 1;
    const parts = counts.map((count, outcome) => {
      const height = count / (asShares ? sum(counts) : most);
      top -= height;
      return count && draw("rect", {
        class: `is-${OUTCOMES[outcome]}`,
        x: percent(x + width * 0.08), y: percent(top), width: percent(width * 0.84), height: percent(height),
      });
    });
    return draw("g", { class: "day" }, draw("title", {}, `${REPORT.days[day]}: ${countsWords(counts)}`), parts);
  });
  const scale = [0, 0.5, 1].map((part) => [
    draw("rect", { class: "track", y: percent(1 - part), width: "100%", height: 1 }),
    draw("text", { x: -6, y: percent(1 - part), dy: 4, "text-anchor": "end" }, asShares ? `${part * 100}%` : number(most * part)),
  ]);
  const breaks = axis.breaks.map((slot) => draw("text", { x: percent((slot + 0.5) * width), y: "96%", "text-anchor": "middle" }, "//"));
  const dark = axis.dark.map(([from, to]) => draw("rect",
    { class: "is-dark", x: percent(axis.place(from)), width: percent(axis.place(to) - axis.place(from)), height: "100%" },
    draw("title", {}, `Measurements are missing from ${minuteOf(from)} to ${minuteOf(to)}`)));
  return draw("svg", { class: "bars", role: "img", "aria-label": "Outcomes by day; the table below has the numbers" }, dark, scale, bars, breaks);
}

/** The outcomes that a legend or a table names. `blocked_another_way` exists only with a mechanism chosen. */
const outcomesOf = (view) => [...OUTCOMES.keys()].filter((outcome) => outcome !== ANOTHER_WAY || view.mechanism);

/** The chart, its legend, and the same numbers as a table for those who cannot hover. */
function dailyChart(name, seriesList, { country, counter, view }) {
  const all = counter.byDay(seriesList);
  const days = all.filter(([day]) => day !== UNDATED);
  if (!days.length) return quiet(all.length ? "No measurement has a usable time." : "No measurement matches.");
  const axis = timeAxis(country);
  const totals = all.reduce((total, [, counts]) => addCounts(total, counts), noCounts());
  const columns = [
    { head: "Day", kind: "tight", cell: ([day]) => REPORT.days[day] ?? "no usable time" },
    ...outcomesOf(view).map((outcome) => ({ head: words(OUTCOMES[outcome]), kind: "number", cell: ([, counts]) => number(counts[outcome]) })),
  ];
  return [
    make("div", { class: "chart" }, dailyBars(axis, days, view.shares), axisLabels(axis, isNarrow() ? 3 : 6)),
    make("p", { class: "legend" }, outcomesOf(view).map((outcome) =>
      make("span", {}, make("i", { class: `swatch is-${OUTCOMES[outcome]}` }), `${words(OUTCOMES[outcome])} ${number(totals[outcome])}`)),
      axis.dark.length && make("span", {}, make("i", { class: "swatch is-dark" }), "measurements missing"),
      axis.breaks.length && make("span", {}, `// over ${LONGEST_GAP_DAYS} days without a measurement`)),
    make("details", { class: "screen-only cards" },
      make("summary", {}, "The numbers by day"),
      pagedTable({ name, columns, items: all, step: 31 })),
  ];
}

const shareBar = (share) => draw("svg", { class: "share", "aria-hidden": true },
  draw("rect", { class: "is-blocked", width: percent(Math.max(share, 0.005)), height: "100%" }));

function intervalBar(counts) {
  if (!decided(counts)) return null;
  const [low, high] = wilson(counts);
  return draw("svg", { class: "interval", "aria-hidden": true },
    draw("rect", { class: "track", y: 5, width: "100%", height: 2 }),
    draw("rect", { class: "reach", x: percent(low), y: 2, width: percent(high - low), height: 8 }),
    draw("rect", { class: "mark", x: percent((0.96 * counts[BLOCKED]) / decided(counts)), width: 2, height: 12 }));
}

/** The class that colours a blocked share. One measurement never gets the colour of a finding. */
function heat(counts) {
  if (!decided(counts)) return "idle";
  const share = counts[BLOCKED] / decided(counts);
  if (!share) return "heat0";
  if (share <= 0.25) return "heat1";
  if (share <= 0.5 || counts[BLOCKED] < 2) return "heat2";
  return share < 0.9 ? "heat3" : "heat4";
}

/** One mark for each day that has measurements, coloured by its blocked share. */
function dayStrip(seriesList, { country, counter }) {
  const axis = timeAxis(country);
  const days = counter.byDay(seriesList).filter(([day]) => day !== UNDATED);
  // One path a colour, since thousands of rows can be open at once.
  const paths = [...groupBy(days, ([, counts]) => heat(counts))].map(([colour, group]) => draw("path", {
    class: colour,
    d: group.map(([day]) => `M${Math.round(axis.place(REPORT.days[day]) * axis.length)} 0h1v1h-1z`).join(""),
  }));
  const label = `Blocked on ${number(days.filter(([, counts]) => counts[BLOCKED]).length)} of ${plural(days.length, "measured day")}`;
  return draw("svg", { class: "strip", viewBox: `0 0 ${axis.length} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label }, paths);
}
