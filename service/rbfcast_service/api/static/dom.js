// Building the page. Text only ever becomes text nodes, so nothing from a user can become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const METHODS = { auto: "auto", ioc_gb: "IOC-GB", kohonen_ols: "Kohonen + OLS", kmeans: "k-means", ols: "OLS", ran: "RAN" };

export const nameOf = (record) => record.name ?? record.input.column ?? "Unnamed series";

export function about(record) {
  const time = new Date(record.created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return `${METHODS[record.options.method]} · ${record.input.points.toLocaleString()} points · ${time}`;
}

export function showOnly(view) {
  for (const id of ["start", "running", "result"]) byId(id).hidden = id !== view;
  byId("problem").hidden = true;
}

export function showProblem(title, detail, buttons = []) {
  byId("problem-title").textContent = title;
  byId("problem-detail").textContent = detail.replace(/^./, (first) => first.toUpperCase());
  byId("choices").replaceChildren(...buttons);
  byId("problem").hidden = false;
  byId("problem").scrollIntoView({ block: "nearest" });
  buttons[0]?.focus();
}
