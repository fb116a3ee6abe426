// Grades a site for the chosen network and mechanism. This is the rule of report/grade.py, with its
// thresholds; a test holds the two to the same answers.

/** The first four have a blocked result, and are the grades that the command line gives too. */
const GRADES = ["repeated", "sporadic", "single", "connection_failing", "blocked_another_way", "not_blocked", "undecided"];
const hasBlockedResult = (grade) => GRADES.indexOf(grade) < 4;
const RULE = REPORT.grading;

/** Which of a series' days lie in a spell of blocking. */
function blockedDays(days) {
  const daily = sum(days.map((day) => day.blocked + day.other)) / days.length;
  const change = RULE.change_cost + RULE.change_cost_a_daily_measurement * (daily - 1);
  let lead = 0;
  const leads = days.map((day) => (lead = Math.max(-change, Math.min(change, lead)) + day.blocked - day.other));
  let blocking = lead > 0;
  return leads.reverse().map((each) => (blocking = Math.abs(each) >= change ? each > 0 : blocking)).reverse();
}

/** A series' blocked measurements in spells of blocking. A further upload of one is no further evidence. */
function support(series, counter) {
  const days = [];
  let today = null;
  let distinct = 0;
  for (let at = series.start; at < series.end; at++) {
    const outcome = counter.outcomes[KIND[at]];
    if (outcome > OK || REPORT.kinds[KIND[at]].is_copy) continue;
    if (today?.day !== DAY[at]) days.push((today = { day: DAY[at], blocked: 0, other: 0 }));
    if (outcome === BLOCKED) {
      today.blocked += COUNT[at];
      distinct += COUNT[at];
    } else {
      today.other += COUNT[at];
    }
  }
  const isMostlyBlocked = (day) => day.blocked > day.other;
  if (!days.some(isMostlyBlocked)) return { inSpells: 0, distinct };
  const states = blockedDays(days.filter(({ day }) => day !== UNDATED));
  const blocking = days.filter((each, index) => (each.day === UNDATED ? isMostlyBlocked(each) : states[index]));
  return { inSpells: sum(blocking.map((day) => day.blocked)), distinct };
}

/** What a grade rests on. A site's is the sum of its networks'. */
class Tally {
  counts = noCounts();
  distinctBlocked = 0;
  seriesDecided = 0;
  seriesInSpells = 0;
  inSpells = 0;
  inSpellsNotAlone = 0;
  setAsideBlocks = 0;
  hasIncident = false;

  addSeries(series, counter) {
    const counts = counter.total([series]);
    addCounts(this.counts, counts);
    if (decided(counts)) this.seriesDecided++;
    if (counts[FAILING]) counter.eachSetAside([series], (day, count, blocked) => (this.setAsideBlocks += blocked));
    if (!counts[BLOCKED]) return;
    const { inSpells, distinct } = support(series, counter);
    this.distinctBlocked += distinct;
    this.inSpells += inSpells;
    if (inSpells) this.seriesInSpells++;
    if (inSpells > 1) this.inSpellsNotAlone += inSpells;
  }

  add(other) {
    addCounts(this.counts, other.counts);
    this.distinctBlocked += other.distinctBlocked;
    this.seriesDecided += other.seriesDecided;
    this.seriesInSpells += other.seriesInSpells;
    this.inSpells += other.inSpells;
    this.inSpellsNotAlone += other.inSpellsNotAlone;
    this.setAsideBlocks += other.setAsideBlocks;
    this.hasIncident ||= other.hasIncident;
    return this;
  }

  get grade() {
    const { counts } = this;
    if (this.distinctBlocked > 1) {
      const enough = 2 * this.seriesInSpells >= this.seriesDecided
        ? this.inSpells >= RULE.widespread_support
        : this.inSpellsNotAlone >= Math.max(RULE.scattered_support, RULE.scattered_share * this.distinctBlocked);
      return enough || this.hasIncident ? "repeated" : "sporadic";
    }
    if (counts[BLOCKED]) return "single";
    if (this.setAsideBlocks) return "connection_failing";
    if (counts[ANOTHER_WAY]) return "blocked_another_way";
    return counts[OK] ? "not_blocked" : "undecided";
  }
}
