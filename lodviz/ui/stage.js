import { draw } from "../figure/static/stage.js";

// The stage in Streamlit. An action reruns only the stage. The rest of the page follows when the user pauses.
const REST_MS = 150;
const CARRY_OVER_MS = 5000; // an older action belongs to an earlier visit to the page
const places = new WeakMap();
const lastSent = new Map(); // by the stage's key

export default function ({ parentElement, data: [data], setStateValue, setTriggerValue }) {
  const isNew = !places.has(parentElement);
  const here = places.get(parentElement) ?? {};
  places.set(parentElement, here);
  const send = (action) => {
    clearTimeout(here.timer);
    lastSent.set(data.key, { action, at: Date.now() });
    setStateValue("action", { ...action, connection: data.connection });
  };
  clearTimeout(here.timer);
  // When the page's layout changes, Streamlit makes a new stage, and drops an action that the old one had sent.
  const last = lastSent.get(data.key);
  if (isNew && last?.action.number > data.answers && Date.now() - last.at < CARRY_OVER_MS) send(last.action);
  if (draw(parentElement, data, send) && data.page_is_stale)
    here.timer = setTimeout(() => setTriggerValue("rest", true), REST_MS);
  return () => clearTimeout(here.timer);
}
