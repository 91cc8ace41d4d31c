// The first screen: a source to choose, or the one that was chosen.

import { choosePasted, openChooser } from "../actions/drafting.js";
import { FIRST_EXAMPLES, MORE_EXAMPLES, tryExample } from "../actions/examples.js";
import { tags } from "../dom.js";
import { isInBox } from "../facts/drafts.js";
import { amend } from "../state.js";
import { options } from "./options.js";
import { folding, hint, press, row, sending } from "./parts.js";
import { preview } from "./preview.js";
import { stored } from "./stored.js";

const { button, div, h1, p, section, span, strong, textarea } = tags;

export function start(state) {
  const chosen = state.draft.source && !isInBox(state.draft);
  return section({ id: "start" }, chosen ? preview(state) : sources(state), stored(state));
}

function sources(state) {
  const { pasted, awaited } = state.draft;
  const oninput = ({ target }) => amend("draft", { pasted: target.value });
  return sending(
    choosePasted,
    { id: "sources", class: "card" },
    h1({ id: "start-title", tabindex: -1 }, "Forecast a time series"),
    hint("Give it a series. It chooses the networks, and says how far ahead they can be trusted."),
    awaited &&
      p(
        { class: "notice" },
        `The service keeps only the columns that it used, so choose the data of “${awaited}” again.`,
      ),
    div(
      { class: "sources" },
      press(
        [
          strong("Drop a file here, or choose one"),
          span({ class: "hint" }, "CSV, text, Excel or JSON, with dates or without"),
        ],
        openChooser,
        { class: `drop ${state.dragging ? "dragging" : ""}` },
      ),
      div(
        { class: "paste" },
        textarea({
          rows: 4,
          "aria-label": "Numbers",
          placeholder: "…or paste numbers, oldest first",
          value: pasted,
          oninput,
        }),
        button({ class: "primary" }, "Forecast"),
      ),
    ),
    row(
      span({ class: "hint" }, "Or try a generated example:"),
      FIRST_EXAMPLES.map((example) => press(example.title, () => tryExample(example))),
    ),
    folding(state, { id: "examples", title: "More examples", content: gallery }),
    options(state),
  );
}

const gallery = () =>
  div(
    { class: "gallery" },
    MORE_EXAMPLES.map((example) =>
      press([strong(example.title), span({ class: "hint" }, example.hint)], () => tryExample(example)),
    ),
  );
