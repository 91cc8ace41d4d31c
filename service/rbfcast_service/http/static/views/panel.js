// The series of a panel, to search and to pick from. Those with an alarm or no forecast are named first.

import { showSeries } from "../actions/address.js";
import { downloadAll } from "../actions/downloads.js";
import { failureCount, MOST_NAMED } from "../actions/flagging.js";
import { panelItems } from "../actions/listing.js";
import { tags } from "../dom.js";
import { counted } from "../facts/naming.js";
import { inputsOf } from "../facts/records.js";
import { focusOn } from "../state.js";
import { card, entry, hint, press, row } from "./parts.js";

const { li, p, span, ul } = tags;

// A link may be gone once its series is shown, and would take the focus with it.
function followLink(id) {
  showSeries(id);
  focusOn("result-name");
}

// What a request for all series assumes, which the drawn one need not show.
export function heldInputsHint({ fits: [{ record }], plan }) {
  if (!inputsOf(record).length) return null;
  const edits = plan?.edited ? " “What if” changes the plan of the drawn series alone." : "";
  return hint(`Where a series' plan ends sooner, its inputs stay at their last values.${edits}`);
}

// Links to the first few of `count` series.
export function seriesLinks(ids, count = ids.length) {
  const named = ids.slice(0, MOST_NAMED);
  const link = (id) => press(id, () => followLink(id), { class: "link", "aria-label": `Show ${id}` });
  const links = named.map((id, index) => [index > 0 && ", ", link(id)]);
  return [links, count > named.length && ` and ${(count - named.length).toLocaleString()} more`];
}

export function panel({ items: { search, searched, items, total, next }, result, flagged }) {
  const { place, fits } = result;
  const [{ record }] = fits;
  const all = searched === "" ? total : record.input.series;
  const alarmed = new Set(flagged.alarmed);

  function remark({ id, points, error }) {
    if (error) return span({ class: "failed" }, "no forecast");
    if (alarmed.has(id)) return span({ class: "failed" }, "alarm");
    return span({ class: "hint" }, counted(points, "point"));
  }

  function item(member, index) {
    const current = member.id === place.item && "true";
    const words = [span(member.id), remark(member)];
    return li(press(words, () => showSeries(member.id), { id: `item-${index}`, "aria-current": current }));
  }

  return card(
    "panel",
    searched ? `${total.toLocaleString()} of ${all.toLocaleString()} series` : counted(all, "series", "series"),
    alarmed.size > 0 && p({ id: "alarmed", class: "notice" }, "Alarms: ", seriesLinks(flagged.alarmed)),
    flagged.failed.length > 0 &&
      p({ id: "failed", class: "notice" }, "No forecast: ", seriesLinks(flagged.failed, failureCount(record, flagged))),
    entry(search, panelItems.search, { type: "search", "aria-label": "Search the series", placeholder: "Search" }),
    ul({ id: "items" }, items.map(item), next !== null && li(press("Show more", panelItems.more, { class: "link" }))),
    !items.length && hint("No series has that in its id."),
    row(
      press("Download all", () => downloadAll("csv")),
      press("Workbook", () => downloadAll("xlsx"), { "aria-label": "Workbook of all" }),
    ),
    heldInputsHint(result),
  );
}
