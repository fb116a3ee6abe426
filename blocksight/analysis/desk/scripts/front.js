// The front page's filters, its long lists, and the marks on incidents that came while it was open.

const FIRST_ROWS = 25;

const filters = all("#filters [name]");
const known = new Set(all(".row").map((row) => row.id));
const unfolded = new Set();

/** People paste a site's whole address, in any script, or the link to an incident's page. */
function bare(word) {
  const url = word.includes("://") ? word : `http://${word}`;
  const host = word.includes(".") && URL.canParse(url) ? new URL(url).hostname.replace(/^www\./, "") : word;
  return word.match(/incidents\/(.+)\.html/)?.[1] ?? host;
}

/** A word must begin a name or a part of one, so that `t.co` does not find `chat.com`. */
function matches(row, words, triage) {
  const names = ` ${row.dataset.names} ${countryName(row.dataset.cc)}`.toLowerCase();
  const found = (word) => [..." .-("].some((start) => names.includes(start + word));
  return words.every(found) && (!triage || row.dataset.triage === triage);
}

function showRows() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean).map(bare);
  const triage = byId("checked").value;
  const filtered = Boolean(words.length || triage);
  for (const row of all(".row")) {
    row.hidden = !matches(row, words, triage);
    row.classList.toggle("new", !known.has(row.id));
  }
  for (const wave of all(".wave")) wave.hidden = !wave.querySelector(".row:not([hidden])");
  for (const section of all(".list")) {
    const items = all(".items > :not([hidden])", section);
    const count = all(".row:not([hidden])", section).length;
    const beyond = unfolded.has(section.id) ? [] : items.slice(FIRST_ROWS);
    // Neither news nor what the reader has ticked goes out of sight.
    const folded = beyond.filter((item) => !item.matches(".new, :has(.new, :checked)"));
    for (const item of folded) item.hidden = true;
    section.hidden = filtered && !count;
    section.querySelector(".count").textContent = number(count);
    section.querySelector(".more").hidden = !folded.length;
  }
  byId("no-match").hidden = !filtered || Boolean(document.querySelector(".list:not([hidden])"));
  const news = all(".row.new").length;
  byId("news").hidden = !news;
  byId("news").textContent = `${plural(news, "new incident")}: go there`;
  document.title = document.title.replace(/^(\(.*? new\) )?/, news ? `(${news} new) ` : "");
  document.dispatchEvent(new Event("listed"));
}

function filter() {
  showRows();
  if (!byId("search").value.trim()) return;
  for (const fold of all("details:has(.row:not([hidden]))")) fold.open = true;
}

/** The filters stand in the address, so that a link or a reload keeps them. */
function readAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  for (const box of filters) box.value = asked.get(box.name) ?? "";
  filter();
}

byId("filters").addEventListener("input", () => {
  const asked = new URLSearchParams(filters.filter((box) => box.value).map((box) => [box.name, box.value]));
  location.replace(`#${asked}`);
  filter();
});

addEventListener("click", ({ target }) => {
  if (target.matches(".more")) {
    unfolded.add(target.closest(".list").id);
    showRows();
  } else if (target.id === "news") {
    const first = document.querySelector(".row.new");
    for (const row of all(".row")) known.add(row.id);
    if (first.hidden) for (const box of filters) box.value = "";
    unfolded.add(first.closest(".list").id);
    showRows();
    for (const fold of all("details")) fold.open ||= fold.contains(first);
    first.scrollIntoView({ block: "center" });
    first.querySelector("a").focus();
  }
});

document.addEventListener("updated", showRows);
addEventListener("hashchange", readAddress);
byId("filters").hidden = false;
readAddress();
