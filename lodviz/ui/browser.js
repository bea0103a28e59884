// The browser's side of browser.py: the address, the history and the storage.
// This module is loaded once for a tab. Its default export is called at the start and the end of every run.

const PREFIX = "lodviz/";
const PART = 8_000_000; // characters of an attachment in one report; Streamlit takes 25 MB in a message
const RETRY = 200; // milliseconds before a report that did not arrive is sent again
const REST = 250; // milliseconds without an action on the stage, after which the rest of the page catches up
const LONGEST_ACTION = 20_000; // milliseconds, after which it is sent again

/** @type {(name: string, value: unknown) => void} */
let trigger = () => {};
/** @type {string[]} */
let pages = [];
let received = 0; // the number of the last report that Python has
let lastRequest = "";
let version = -1; // of the latest address from Python
let written = ""; // the address as we last wrote it
const state = {
  connection: "",
  reconnected: false,
  returning: /** @type {any} */ (performance.getEntriesByType("navigation")[0])?.type !== "navigate",
  number: 0, // of the latest report
  visits: 1,
  saved: 0, // the number of the last change that was saved
  failed: false,
  /** @type {string[]} */ attached: [],
  /** @type {{id: string, part?: string, more?: boolean} | null} */ answer: null,
};

/** Tell Python everything that it needs, which starts a run. */
function report(again = false) {
  if (!again) state.number += 1;
  trigger("report", { ...state, page: pageName(), query: location.search.slice(1), values: storedValues() });
}

// ---- The address ----

const pageName = () => pages.find((name) => location.pathname.endsWith(`/${name}`)) ?? "Start";
const rootPath = () => location.pathname.replace(new RegExp(`/${pageName()}$`), "/").replace(/\/?$/, "/");

/** @param {string} page @param {string} query */
function addressOf(page, query) {
  const path = page === pageName() ? location.pathname : rootPath() + (page === "Start" ? "" : page);
  const embedding = [...new URLSearchParams(location.search)].filter(([name]) => name.startsWith("embed"));
  const search = [String(new URLSearchParams(embedding)), query].filter(Boolean).join("&");
  return location.origin + (search ? `${path}?${search}` : path);
}

/** An entry that we did not write is completed in place. Any other change adds an entry.
 * @param {{page: string, query: string, replace: boolean}} address */
function writeAddress({ page, query, replace }) {
  if (page !== pageName()) return;
  const address = addressOf(page, query);
  const adds = location.href === written && address !== written && !replace;
  if (address !== location.href) history[adds ? "pushState" : "replaceState"]({}, "", address);
  written = location.href;
}

addEventListener("popstate", () => {
  written = "";
  state.visits += 1;
  delete document.documentElement.dataset.lodviz;
  report();
});

// ---- The storage ----

/** @param {string} name */
const storeOf = (name) => (name.startsWith("tab/") ? sessionStorage : localStorage);
/** @type {Map<string, string>} Values that the browser would not save. They last until a reload. */
const unsaved = new Map();
/** @type {Map<string, string>} The same for attachments. */
const unattached = new Map();

function storedValues() {
  const values = Object.fromEntries(unsaved);
  try {
    carryOverCookie();
    for (const [key, text] of [...Object.entries(localStorage), ...Object.entries(sessionStorage)])
      if (key.startsWith(PREFIX)) values[key.slice(PREFIX.length)] ??= text;
  } catch {
    state.failed = true;
  }
  return values;
}

/** @param {string} name @param {string | null} text */
function save(name, text) {
  unsaved.delete(name);
  if (text === null) unattached.delete(name);
  try {
    if (text !== null) return storeOf(name).setItem(PREFIX + name, text);
    storeOf(name).removeItem(PREFIX + name);
    attachments("readwrite", (store) => store.delete(name));
  } catch {
    if (text !== null) unsaved.set(name, text);
    if (state.failed) return;
    state.failed = true;
    setTimeout(() => report());
  }
}

/** Lesson progress 1 is a cookie such as "offsets.1.2_row-conv.4". It stays, for the host's other ports. */
function carryOverCookie() {
  const text = document.cookie.match(/(?:^|; )lodviz_progress=([^;]*)/)?.[1];
  if (!text || localStorage.getItem("lodviz-cookie") === text) return;
  for (const [, lesson, steps] of text.matchAll(/([a-z-]+)\.([0-9.]+)/g))
    for (const step of steps.split(".")) localStorage[`${PREFIX}progress/${lesson}.${step}`] ??= "true";
  localStorage.setItem("lodviz-cookie", text);
}

/** Do one thing to the attachments, which are too large for localStorage. Gives undefined if it fails.
 * @param {IDBTransactionMode} mode @param {(store: IDBObjectStore) => IDBRequest} action */
function attachments(mode, action) {
  return new Promise((done, fail) => {
    const opening = indexedDB.open("lodviz");
    opening.onupgradeneeded = () => opening.result.createObjectStore("attachments");
    opening.onerror = fail;
    opening.onsuccess = () => {
      const transaction = opening.result.transaction("attachments", mode);
      const request = action(transaction.objectStore("attachments"));
      transaction.oncomplete = () => done(request.result);
      transaction.onabort = fail;
      opening.result.close();
    };
  }).catch(() => void (state.failed = true));
}

addEventListener("storage", ({ key }) => (key ?? PREFIX).startsWith(PREFIX) && report()); // from another tab

// ---- A click acts on what is on screen ----
// A field sends its text as it loses the focus, which the click itself causes. So the click waits for the
// run that takes the text in, and is then made again.

const FIELDS = "[class*=st-key-field-] :is(textarea, input[type=text], input[type=number]):not([role=combobox])";
const CLICKABLE = "[class*=st-key-] :is(button, a):not([class*=st-key-field-] *)";
const PATIENCE = 3000; // milliseconds; a field whose text means what it meant before starts no run
/** @type {HTMLInputElement | null} */
let typing = null; // the field with text that it has not sent
let lastSent = ""; // what the field with the focus held before that
let awaited = 0; // the timer, while that text is on its way
/** @type {HTMLElement | null} */
let held = null; // the click that waits

function release() {
  clearTimeout(awaited);
  const target = held;
  [awaited, held] = [0, null];
  if (!target) return;
  const others = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(CLICKABLE)]);
  (target.isConnected ? target : others.find((each) => each.textContent === target.textContent))?.click();
}

/** @param {HTMLInputElement} field */
function sent(field) {
  if (field.validity.rangeOverflow || field.validity.rangeUnderflow) return;
  const changed = field.value !== lastSent;
  [lastSent, typing] = [field.value, null];
  if (!changed) return;
  clearTimeout(awaited);
  awaited = setTimeout(release, PATIENCE);
}

/** @param {string} kind @param {(event: any) => unknown} listener */
const on = (kind, listener) => addEventListener(kind, listener, true);
on("input", ({ target }) => target.matches(FIELDS) && (typing = target));
on("focusin", ({ target }) => target !== typing && (lastSent = target.value));
on("focusout", ({ target }) => target === typing && sent(target));
on("keydown", ({ target, key, ctrlKey, metaKey }) => {
  if (target === typing && key === "Enter" && (ctrlKey || metaKey || target.tagName === "INPUT")) sent(target);
});
on("click", (event) => {
  const target = event.target.closest?.(CLICKABLE);
  if (!target || event.ctrlKey || event.metaKey) return;
  // Streamlit never sends a number that is out of range, so a job would run on the one before it.
  const startsJob = target.closest('[class*="st-key-job-"][class*="-start"]');
  const refused = startsJob && document.querySelector("input:out-of-range");
  if (!refused && !awaited) return;
  event.preventDefault();
  event.stopPropagation();
  if (refused) /** @type {HTMLElement} */ (refused).focus();
  else held = target;
});

// ---- What Python says ----

/** @param {any} data */
async function startRun(data) {
  [pages, received] = [data.pages, data.received];
  if (data.connection !== state.connection) {
    if (state.connection) state.reconnected = state.returning = true;
    Object.assign(state, { connection: data.connection, saved: 0, attached: [] });
    version = -1;
    report();
  } else if (data.request && data.request.id !== lastRequest) {
    const { id, open, query, replace, fetch, start } = data.request;
    lastRequest = id;
    if (open) {
      state.answer = { id };
      history[replace ? "replaceState" : "pushState"]({}, "", addressOf(open, query));
      return dispatchEvent(new PopStateEvent("popstate")); // the app follows it, as it follows Back
    }
    const text = (await attachments("readonly", (store) => store.get(fetch))) ?? unattached.get(fetch) ?? "";
    state.answer = { id, part: text.slice(start, start + PART), more: start + PART < text.length };
    report();
  } else if (received < state.number) {
    setTimeout(() => received < state.number && report(true), RETRY);
  } else {
    [state.answer, state.attached] = [null, []];
  }
}

/** @param {any} data */
function takeNews(data) {
  if (data.connection !== state.connection) return;
  const saved = state.saved;
  for (const [name, [number, text]] of Object.entries(data.changes)) {
    if (number > saved) save(name, text);
    state.saved = Math.max(state.saved, number);
  }
  // An answer from before Back was pressed must not write over the address that Back brought.
  if (data.address && data.visits === state.visits && data.version > version) {
    version = data.version;
    writeAddress(data.address);
    document.documentElement.dataset.lodviz = "ready";
  }
}

/** @param {Record<string, string>} texts */
async function attach(texts) {
  for (const [name, text] of Object.entries(texts))
    if (!(await attachments("readwrite", (store) => store.put(text, name)))) unattached.set(name, text);
  state.attached.push(...Object.keys(texts));
  report();
}

// ---- Actions on the stage ----

let resting = 0; // the timer

/** Python's answer, a refusal alone if there will never be one, or null if it is worth asking again.
 * @param {string} stage @param {object} action */
async function post(stage, action) {
  const url = `${rootPath()}_lodviz/action`;
  const body = JSON.stringify({ connection: state.connection, stage, action });
  const response = await fetch(url, { method: "POST", body, signal: AbortSignal.timeout(LONGEST_ACTION) });
  if (response.ok) return response.json();
  // The server does not know this connection yet, or a proxy cannot reach the server.
  if (response.status === 409 || response.status > 501) return null;
  const refusal = `The server did not take this change (${response.status}): ${(await response.text()).slice(0, 99)}`;
  return { connection: state.connection, refusal, failed: true };
}

/** Post an action to lodviz/server.py until it is answered. Python carries it out only once.
 * @param {string} stage @param {object} action @param {() => boolean} isWanted */
async function act(stage, action, isWanted) {
  clearTimeout(resting);
  for (let pause = RETRY; isWanted(); pause = Math.min(2 * pause, 2000)) {
    const answer = await post(stage, action).catch(() => null);
    if (answer?.connection === state.connection) {
      if (answer.browser) takeNews(answer.browser);
      if (answer.browser || answer.failed) resting = setTimeout(report, REST);
      return answer;
    }
    await new Promise((done) => setTimeout(done, pause));
  }
  return null;
}
Object.assign(globalThis, { lodviz: { act } });

/** @param {{data: any[], setTriggerValue: typeof trigger}} component */
export default ({ data: [data], setTriggerValue }) => {
  if (data.attachments) attach(data.attachments);
  else if (data.changes) {
    takeNews(data);
    release();
  } else {
    trigger = setTriggerValue;
    startRun(data);
  }
};
