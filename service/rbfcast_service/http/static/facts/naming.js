// What things are called: in the page, in its tab and on disk.

import { localTime } from "./figures.js";
import { chosenTarget, isPanel, targetsOf } from "./records.js";

export const METHODS = {
  auto: "auto",
  ioc_gb: "IOC-GB",
  kohonen_ols: "Kohonen + OLS",
  kmeans: "k-means",
  ols: "OLS",
  ran: "RAN",
};

const LONGEST_NAME = 200;

export const shortened = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

// As the service takes a model's name.
export const asName = (text) => shortened(text.replace(/[\x00-\x1f\x7f]/g, " "), LONGEST_NAME);

export const shortId = (record) => record.id.slice(0, 6);

// The service's search finds a model by each of these.
export const nameOf = (record) => record.name ?? record.input.column ?? shortId(record);

export const counted = (count, noun, plural = `${noun}s`) => `${count.toLocaleString()} ${count === 1 ? noun : plural}`;

export function pastedName(text) {
  const words = text.slice(0, 200).trim().split(/\s+/).join(" ");
  return `Pasted: ${shortened(words, 32)}`;
}

export function about(record) {
  const parts = [
    shortened(targetsOf(record).filter(Boolean).join(", "), 40),
    isPanel(record) && counted(record.input.series, "series", "series"),
    record.input.runs && counted(record.input.runs, "run"),
    counted(record.live?.points ?? record.input.points, "point"),
    METHODS[record.options.method],
    record.live && (record.replaced_by ? "replaced" : record.live.stale ? "live, stale" : "live"),
    localTime(record.created_at),
    shortId(record),
  ];
  return parts.filter(Boolean).join(" · ");
}

// Of each of the fits that are shown together.
export function labelsOf(records) {
  if (records.length === 1) return ["forecast"];
  const twins = records[0].options.method === records[1].options.method;
  return records.map((record) => METHODS[record.options.method] + (twins ? ` ${shortId(record)}` : ""));
}

export function tabTitle({ screen, job, result }) {
  if (screen === "running")
    return `${job.fraction ? `${Math.round(100 * job.fraction)}% · ` : ""}${job.name} · rbfcast`;
  if (screen === "alarms") return "Alarms · rbfcast";
  if (screen !== "result") return "rbfcast";
  const { place, fits } = result;
  const [{ record }] = fits;
  const methods = fits.map((fit) => METHODS[fit.record.options.method]).join(" and ");
  const parts = [place.item, nameOf(record), targetsOf(record)[chosenTarget(result)], methods, shortId(record)];
  return [...new Set([...parts.filter(Boolean), "rbfcast"])].join(" · ");
}

// Letters, digits and hyphens alone, which no shell or file system takes for anything else.
export function fileStem(records, ...more) {
  const plain = (text) => [...text.replace(/[^\p{L}\p{N}]+/gu, "-")].slice(0, 20).join("");
  const name = nameOf(records[0]).replace(/\.\w{2,7}$/, "");
  const parts = [name, targetsOf(records[0]).join(" "), ...records.map(shortId), ...more];
  return parts.filter(Boolean).map(plain).join("-").replace(/-+/g, "-").replace(/^-|-$/g, "");
}
