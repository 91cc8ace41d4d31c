// The two lists that can be searched and extended: the stored models, and a panel's series.

import { asName } from "../facts/naming.js";
import { get, LARGEST_PAGE, modelPath, pause } from "../service/api.js";
import { amend, state } from "../state.js";
import { action, Scope } from "./running.js";

const PAGE_SIZE = 20;
const TYPING_MILLISECONDS = 150;

// `rowId` gives the id of a row's element, which takes the focus when "Show more" goes.
function listing(part, rowId, path) {
  const scope = new Scope();
  let asked = 0; // how many of the user's own requests are under way

  // The latest request alone counts, so no row can be added twice.
  async function fetchPage(query, kept, signal = scope.renew()) {
    const search = asName(state[part].search.trim()) || undefined;
    const { items, next, total } = await get(path, { search, ...query }, signal);
    const focus = kept.length && items.length && next === null ? rowId(items[0], kept.length) : undefined;
    amend(part, { items: [...kept, ...items], next, total, searched: search ?? "" }, { focus });
  }

  const guarded = (work) =>
    action("The list cannot be shown", async (...given) => {
      asked += 1;
      try {
        await work(...given);
      } finally {
        asked -= 1;
      }
    });
  // As many rows as before, so that the list keeps its place.
  const fetchAgain = () =>
    fetchPage({ limit: Math.min(Math.max(state[part].items.length, PAGE_SIZE), LARGEST_PAGE) }, []);

  return {
    load(newPath) {
      path = newPath;
      return fetchPage({ limit: PAGE_SIZE }, []);
    },
    refresh: guarded(fetchAgain),
    // A refresh that gives way to the user, and leaves its failure to the caller.
    keepUp: () => (asked ? undefined : fetchAgain()),
    more: guarded(
      () => state[part].next !== null && fetchPage({ limit: PAGE_SIZE, after: state[part].next }, state[part].items),
    ),
    search: guarded(async (search) => {
      const signal = scope.renew();
      amend(part, { search, next: null });
      await pause(TYPING_MILLISECONDS, signal);
      await fetchPage({ limit: PAGE_SIZE }, [], signal);
    }),
  };
}

export const storedModels = listing("stored", ({ id }) => `model-${id}`, "models");
export const panelItems = listing("items", (_, index) => `item-${index}`);

// Yields all of a panel's series, a page at a time. With `history`, they come with their values.
export async function* allItems(record, signal, history = undefined) {
  let after = 0;
  while (after !== null) {
    const { items, next } = await get(modelPath(record.id, "items"), { limit: LARGEST_PAGE, after, history }, signal);
    yield items;
    after = next;
  }
}

export function searchModels(search) {
  sessionStorage.setItem("search", search);
  storedModels.search(search);
}

addEventListener("removed", () => state.screen === "start" && storedModels.refresh());
