// The stored models.

import { deleteModel } from "../actions/deleting.js";
import { searchModels, storedModels } from "../actions/listing.js";
import { tags } from "../dom.js";
import { about, nameOf } from "../facts/naming.js";
import { hashOf } from "../facts/queries.js";
import { update } from "../state.js";
import { entry, hint, press } from "./parts.js";

const { a, div, h2, li, section, span, ul } = tags;

export function stored({ stored: { search, searched, items, next }, removals }) {
  const shown = items.filter((record) => !removals.includes(`models/${record.id}`));
  if (!shown.length && !search && !searched) return null;
  return section(
    { id: "stored", class: "card" },
    div(
      { class: "row spread" },
      h2("Stored models"),
      entry(search, searchModels, {
        id: "search",
        type: "search",
        "aria-label": "Search the models",
        placeholder: "Search",
      }),
    ),
    ul({ id: "models" }, shown.map(model)),
    !shown.length && searched && hint("No model has that in its name."),
    next !== null && press("Show more", storedModels.more),
  );
}

function model(record) {
  const link = {
    id: `model-${record.id}`,
    href: hashOf({ model: record.id }),
    onclick: () => update({ visited: record.id }),
  };
  return li(
    a(link, nameOf(record)),
    span({ class: "hint" }, about(record), record.status !== "succeeded" && span({ class: "chip" }, record.status)),
    press("Delete", () => deleteModel(record), {
      id: `delete-${record.id}`,
      class: "small",
      "aria-label": `Delete ${nameOf(record)}`,
    }),
  );
}
