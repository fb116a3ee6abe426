// Keeps an open page up to date. It fetches the page's own file, so any web server will do.

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

const POLL_SECONDS = 5;
const PATIENCE_SECONDS = 30;
const RELOAD_SECONDS = 30;
const ROOT = document.body.dataset.root;
const AGES = new Intl.RelativeTimeFormat("en");

function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 120) return AGES.format(-minutes, "minute");
  return minutes < 48 * 60 ? AGES.format(-Math.floor(minutes / 60), "hour") : AGES.format(-Math.floor(minutes / 1440), "day");
}

/** Fills in what a file cannot know: how old it is by now. */
function localise(root) {
  const say = (node, text) => node.textContent === text || (node.textContent = text);
  for (const node of all("[data-ago]", root)) say(node, ago(node.dataset.ago));
  for (const node of all("[data-country]", root)) say(node, countryName(node.dataset.country));
  for (const node of all("[data-stale-at]", root)) node.classList.toggle("late", Date.parse(node.dataset.staleAt) <= Date.now());
}

/** Changes `node` into `fresh`. What has not changed stays, with its focus, selection, typed text and folds. */
function morph(node, fresh, named) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) return void (node.data = fresh.data);
  fresh.toggleAttribute("open", node.hasAttribute("open"));
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) node.setAttribute(name, value);

  const unnamed = [...node.childNodes].filter((child) => !child.id);
  const children = [...fresh.childNodes].map((child) => {
    const old = child.id ? named.get(child.id) : unnamed.shift();
    const own = old?.nodeName === child.nodeName ? old : child.cloneNode(false);
    morph(own, child, named);
    return own;
  });
  const kept = new Set(children);
  for (const child of [...node.childNodes]) if (!kept.has(child)) child.remove();
  let next = node.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else node.insertBefore(child, next);
  }
}

/** Whatever `change` adds or removes above it, what the reader was looking at stays where it is. */
function keepingPlace(change) {
  const top = (node) => node.getBoundingClientRect().top;
  const inView = (node) => node.checkVisibility() && top(node) >= 0 && top(node) < innerHeight;
  const marks = scrollY ? all("main :is(.row, summary, h2, p, dd, tr), #decide").filter(inView) : [];
  const before = marks.map(top);
  change();
  // The median, since one row may have left for another list.
  const shifts = marks.flatMap((node, index) => (node.checkVisibility() ? top(node) - before[index] : []));
  scrollBy(0, shifts.sort((one, other) => one - other)[shifts.length >> 1] ?? 0);
}

const shown = new Map();

/** Brings the element `id` up to date from `url`. */
async function load(url, id) {
  const response = await fetch(url, { cache: "no-cache", signal: AbortSignal.timeout(PATIENCE_SECONDS * 1000) });
  if (!response.ok) throw new Error(response.statusText);
  const text = await response.text();
  if (text !== shown.get(id)) {
    const fresh = new DOMParser().parseFromString(text, "text/html");
    localise(fresh);
    keepingPlace(() => {
      morph(byId(id), fresh.getElementById(id), new Map(all("[id]", byId(id)).map((node) => [node.id, node])));
      document.title = fresh.title || document.title;
      document.dispatchEvent(new Event("updated"));
    });
    shown.set(id, text);
  }
  return response;
}

/** An address that was typed with a name and password cannot be fetched as it is. */
const address = (path) => new URL(path, location.origin + location.pathname);

async function update() {
  let reached = true;
  try {
    const response = await load(address(""), "live");
    if (response.headers.has("Blocksight-Triage")) {
      const incident = document.body.dataset.incident;
      await load(address(`${ROOT}triage/form${incident ? `?incident=${incident}` : ""}`), "triage");
    }
  } catch {
    reached = false;
  }
  byId("unreachable").hidden = reached;
  keepingPlace(() => localise(document));
}

/** One at a time, or a slow answer could put an older page over a newer one. */
let updating = Promise.resolve();
const refresh = () => (updating = updating.then(update));

async function poll() {
  await refresh();
  setTimeout(poll, POLL_SECONDS * 1000);
}

/** A page that was opened from a disk may fetch nothing. It reloads, once the reader has paused. */
function reloadWhenIdle() {
  let timer;
  const wait = () => {
    clearTimeout(timer);
    timer = setTimeout(() => location.reload(), RELOAD_SECONDS * 1000);
  };
  for (const name of ["keydown", "pointerdown", "scroll"]) addEventListener(name, wait);
  wait();
}

localise(document);
if (location.protocol === "file:") {
  reloadWhenIdle();
} else {
  // Browsers slow the timers of a tab that is out of sight.
  document.addEventListener("visibilitychange", refresh);
  poll();
}
