// What the page says of a refusal or a failure. It goes by the code alone, and never alters the service's message.

// These have a button for each answer, which says the rest.
const QUESTIONS = {
  ambiguous_column: ["Which column holds the values?", "Pick one, or give each column its role below."],
  ambiguous_number: ["How are the numbers written?", "They can be read in more than one way."],
  ambiguous_dates: ["Which comes first in the dates?", "They can be read in more than one way."],
  ambiguous_sheet: ["Which sheet or file holds the series?", "Several hold numbers."],
  ambiguous_time_column: ["Which column tells the time?", "Several give times, and they differ."],
  ambiguous_layout: ["Are the rows one series?", "The numbers stand in a few long rows."],
  several_series: ["The table holds several series", "They may be separate things, or experiments on one system."],
};

const ASK_OPERATOR = "or ask whoever runs the service to raise the limit.";

// These take the place of a message that is meant for a programmer.
const SENTENCES = {
  model_not_found: "It is not stored here. It may have been deleted.",
  backtest_not_found: "The backtest has been deleted.",
  model_not_ready: "Its fit has not ended yet.",
  body_too_large: "It is larger than this service accepts. Leave out some rows or columns, or compress it as zip.",
  request_timeout: "The upload stalled. Try again.",
  request_too_costly: `It is more than the service takes at once. Ask for less, ${ASK_OPERATOR}`,
  fit_timeout: `It took longer than the service allows. Use fewer points or centers, ${ASK_OPERATOR}`,
  out_of_memory: `It took more memory than the service allows. Use fewer points or centers, ${ASK_OPERATOR}`,
  queue_full: "Too many fits are waiting already. Try again in a while.",
  server_busy: "The service is busy. Try again in a while.",
  internal_error: "Something went wrong in the service. Whoever runs it will find the details in its log.",
  unauthorized: "This service needs its API key.",
  insufficient_scope: "Your API key does not allow this. Open the page in a new tab to enter another.",
};

// These say what to do on this page. The message follows in small print, since it names the row or the column.
const REMEDIES = {
  unreadable_file: "It cannot be read as a table. Mend it, or save it as CSV or xlsx.",
  several_series: "It holds several series. Give the role “Series id” to each column that tells them apart.",
  irregular_times: "Its times are too uneven. Set the option “frequency” to resample it.",
};

const OPTION_CODES = ["invalid_option", "unknown_option", "conflicting_options", "invalid_request"];

export const isAboutOptions = (error) => OPTION_CODES.includes(error.code);

// A message may begin with the name of an option, which keeps its case.
function asSentence(text) {
  const start = text.split(" ", 1)[0].includes("_") ? text : text.charAt(0).toUpperCase() + text.slice(1);
  return [".", "?"].includes(start.at(-1)) ? start : `${start}.`;
}

// A table with one id column may just as well hold runs.
const withRuns = (choice) =>
  Number.isInteger(choice.id_column)
    ? [choice, { run_column: choice.id_column, name: "Learn one system from them, as runs" }]
    : choice;

export function explained({ code, message, choices, title }, fallback) {
  if (choices?.length && QUESTIONS[code]) {
    const [question, text] = QUESTIONS[code];
    return { code, title: question, text, choices: choices.flatMap(withRuns) };
  }
  const text = SENTENCES[code] ?? REMEDIES[code] ?? asSentence(message);
  return { code, title: title ?? fallback, text, detail: REMEDIES[code] && asSentence(message), choices: [] };
}
