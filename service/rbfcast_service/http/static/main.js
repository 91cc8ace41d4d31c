// The page has one state. `actions/` change it, through `service/`, which calls the public API. `views/` and `charts/`
// draw it, and `facts/` are pure functions that both sides use. This file joins them to the browser's events.

import { choose, chooseDropped } from "./actions/drafting.js";
import { followService } from "./actions/following.js";
import { follow } from "./actions/navigation.js";
import { fileSource } from "./actions/sources.js";
import { followSystemTheme } from "./actions/theme.js";
import { render } from "./dom.js";
import { tabTitle } from "./facts/naming.js";
import { resumeRemovals, withdrawUnanswered } from "./service/jobs.js";
import { onChange, state, update } from "./state.js";
import { page } from "./views/page.js";

onChange(() => {
  document.title = tabTitle(state);
  document.documentElement.dataset.theme = state.dark ? "dark" : "light";
  render(document.getElementById("page"), page(state));
});

document.getElementById("file").onchange = ({ target }) => {
  const [file] = target.files;
  target.value = ""; // so that the same file can be chosen again
  if (file) choose(() => fileSource(file));
};

document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  if (!state.dragging) update({ dragging: true });
};
document.ondragleave = () => update({ dragging: false });
document.ondrop = (event) => {
  update({ dragging: false });
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  chooseDropped(event.dataTransfer);
};

// The second half of a double click would repeat the action, or hit whatever has taken its button's place.
function dropSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("a, button:not([data-repeats])")) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", dropSecondClick, { capture: true });
addEventListener("hashchange", follow);
addEventListener("pagehide", withdrawUnanswered);
followSystemTheme();
resumeRemovals();
follow();
followService();
