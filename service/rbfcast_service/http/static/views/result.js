// A finished fit, or two side by side.

import { deleteModel } from "../actions/deleting.js";
import { originOf } from "../actions/revising.js";
import { tags } from "../dom.js";
import { fitCommand, forecastCommands, predictCommand } from "../facts/requests.js";
import { hasKey } from "../service/key.js";
import { setAside } from "./aside.js";
import { diagnostics } from "./diagnostics.js";
import { dynamics } from "./dynamics.js";
import { findings } from "./findings.js";
import { forecast } from "./forecast.js";
import { live } from "./live.js";
import { panel } from "./panel.js";
import { card, hint, press } from "./parts.js";
import { questions } from "./questions.js";
import { skill } from "./skill.js";
import { whatIf } from "./what-if.js";

const { div, pre, section } = tags;

export function result(state) {
  const { place, fits, history, answer } = state.result;
  const ifDrawn = (view) => history && view(state);
  return section(
    { id: "result", key: place.model, "aria-busy": String(Boolean(state.updating)) },
    div({ class: place.item && "with-list" }, forecast(state), place.item && panel(state)),
    ifDrawn(whatIf),
    (history || answer) && questions(state),
    findings(state),
    ifDrawn(setAside),
    ifDrawn(live),
    ifDrawn(skill),
    ifDrawn(dynamics),
    ifDrawn(diagnostics),
    ifDrawn(commands),
    press("Delete this model", () => deleteModel(fits[0].record), { class: "danger" }),
  );
}

function commands({ result: shown }) {
  const [{ record }] = shown.fits;
  const service = { base: location.href, keyed: hasKey() };
  const source = originOf(record)?.source;
  return card(
    "commands",
    "The same with curl",
    hint("These numbers:"),
    pre({ id: "curl", tabindex: 0 }, forecastCommands(shown, service).join("\n")),
    shown.answer && hint("The totals, limits and reasons:"),
    shown.answer && pre({ id: "curl-answer", tabindex: 0 }, predictCommand(shown.answer.request, service)),
    hint("A new fit with the same options:"),
    pre(
      { id: "curl-fit", tabindex: 0 },
      fitCommand(record, source && source.kind !== "paste" ? source.name : null, service),
    ),
  );
}
