import { draw } from "./stage.js";

// The stage in a notebook. widget.py is the other end.
export default {
  render({ model, el }) {
    const show = () => draw(el, model.get("answer"), (action) => model.send(action));
    model.on("change:answer", show);
    requestAnimationFrame(show); // by then it is on the page, and can be measured
    return () => model.off("change:answer", show);
  },
};
