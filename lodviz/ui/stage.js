import { draw } from "../figure/static/stage.js";

// The stage in Streamlit. A run of the page draws it. browser.js takes its actions to Python and back.
const mounted = new Map(); // by key: the element that it is drawn in, and the latest answer

export default function ({ parentElement, data: [data] }) {
  let here = mounted.get(data.key);
  if (here?.root.parentNode !== parentElement) {
    // When the page's layout changes, Streamlit makes a new component. A stage with actions under way moves in.
    if (!here?.root.querySelector("[aria-busy]")) here = { root: document.createElement("div") };
    mounted.set(data.key, here);
    parentElement.append(here.root);
  }
  const show = (answer) => {
    // A run's answer and an action's travel apart, so the older one may come last.
    if (answer.connection === here.latest?.connection && answer.version < here.latest.version) return;
    here.latest = answer;
    draw(here.root, answer, send);
  };
  const send = async (action) => {
    const answer = await globalThis.lodviz.act(data.key, action, () => here.root.isConnected);
    if (answer?.failed) show({ ...here.latest, answers: action.number, refusal: answer.refusal });
    else if (answer) show(answer);
    else if (mounted.get(data.key) === here) mounted.delete(data.key);
  };
  show(data);
}
