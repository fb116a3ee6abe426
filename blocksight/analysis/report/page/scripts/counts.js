// Counts the cells of any list of series. Every count on the page comes from here.

/** Counts are lists in this order. With a mechanism chosen, blocks of any other are `blocked_another_way`. */
const OUTCOMES = ["blocked", "blocked_another_way", "ok", "down", "unknown", "connection_failing"];
const [BLOCKED, ANOTHER_WAY, OK, DOWN, UNKNOWN, FAILING] = OUTCOMES.keys();

/** The place in `REPORT.days` of the rows whose time is unusable. */
const UNDATED = REPORT.days.length;

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const noCounts = () => [0, 0, 0, 0, 0, 0];
const blockedOf = (blocked, total) => Object.assign(noCounts(), { [BLOCKED]: blocked, [OK]: total - blocked });
const decided = (counts) => counts[BLOCKED] + counts[ANOTHER_WAY] + counts[OK];
const undecided = (counts) => sum(counts) - decided(counts);

function addCounts(total, counts) {
  for (let outcome = 0; outcome < total.length; outcome++) total[outcome] += counts[outcome];
  return total;
}

/** The 95% Wilson interval of the blocked share, as in blocksight/core/interval.py. */
function wilson(counts) {
  const z = 1.959964;
  const rows = decided(counts);
  const blocked = counts[BLOCKED];
  if (!rows) return [0, 1];
  const centre = (blocked + (z * z) / 2) / (rows + z * z);
  const reach = (z * Math.sqrt((blocked * (rows - blocked)) / rows + (z * z) / 4)) / (rows + z * z);
  return [Math.max(0, centre - reach), Math.min(1, centre + reach)];
}

function entry(map, key, create) {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = create()));
  return value;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) entry(groups, keyOf(item), () => []).push(item);
  return groups;
}

/**
 * Counts as blocked what `mechanism` blocked, or every block if it is empty.
 * The loops are written out, since a call for each of millions of cells would take seconds.
 */
class Counter {
  constructor(mechanism) {
    this.mechanism = mechanism;
    this.scoredBlocked = REPORT.kinds.map((kind) => kind.mechanism !== null && (!mechanism || kind.mechanism === mechanism));
    this.outcomes = REPORT.kinds.map(({ outcome }, kind) =>
      (outcome === "blocked" && !this.scoredBlocked[kind] ? ANOTHER_WAY : OUTCOMES.indexOf(outcome)));
  }

  total(seriesList) {
    const counts = noCounts();
    for (const { start, end } of seriesList) {
      for (let at = start; at < end; at++) counts[this.outcomes[KIND[at]]] += COUNT[at];
    }
    return counts;
  }

  /** `[day, counts]` for each day that has measurements, in order, with `UNDATED` last. */
  byDay(seriesList) {
    const days = [];
    for (const { start, end } of seriesList) {
      for (let at = start; at < end; at++) (days[DAY[at]] ??= noCounts())[this.outcomes[KIND[at]]] += COUNT[at];
    }
    return Object.entries(days).map(([day, counts]) => [Number(day), counts]);
  }

  /** `[mechanism, measurements]`, the commonest first. */
  byMechanism(seriesList) {
    const found = new Map();
    for (const { start, end } of seriesList) {
      for (let at = start; at < end; at++) {
        if (this.outcomes[KIND[at]] !== BLOCKED) continue;
        const { mechanism } = REPORT.kinds[KIND[at]];
        found.set(mechanism, (found.get(mechanism) ?? 0) + COUNT[at]);
      }
    }
    return [...found].sort((one, other) => other[1] - one[1] || (one[0] < other[0] ? -1 : 1));
  }

  /** Calls `add(day, measurements, scoredBlocked)` for what a failing connection set aside. */
  eachSetAside(seriesList, add) {
    for (const { start, end } of seriesList) {
      for (let at = start; at < end; at++) {
        if (this.outcomes[KIND[at]] === FAILING) add(DAY[at], COUNT[at], this.scoredBlocked[KIND[at]] ? COUNT[at] : 0);
      }
    }
  }
}
