import { draw } from "../figure/static/stage.js";

// The stage in Streamlit. An action reruns only the stage. The rest of the page follows when the user pauses.
const REST_MS = 150;
const places = new WeakMap();

export default function ({ parentElement, data: [data], setStateValue, setTriggerValue }) {
  const here = places.get(parentElement) ?? {};
  places.set(parentElement, here);
  const send = (action) => {
    clearTimeout(here.timer);
    setStateValue("action", { ...action, connection: data.connection });
  };
  clearTimeout(here.timer);
  if (draw(parentElement, data, send) && data.page_is_stale)
    here.timer = setTimeout(() => setTriggerValue("rest", true), REST_MS);
  return () => clearTimeout(here.timer);
}
