// What actions share: the lifetimes of their requests, and how their failures are told.

import { explained } from "../facts/wording.js";
import { Problem } from "../service/api.js";
import { state, update } from "../state.js";

// Renewing a scope drops the requests that were made in it, so that no late answer reaches the state.
// So does renewing its `parent`.
export class Scope {
  #controller = new AbortController();
  #parent;

  constructor(parent) {
    this.#parent = parent;
  }

  get signal() {
    const { signal } = this.#controller;
    return this.#parent ? AbortSignal.any([signal, this.#parent.signal]) : signal;
  }

  renew() {
    this.#controller.abort();
    this.#controller = new AbortController();
    return this.signal;
  }
}

export const placeScope = new Scope(); // until the address changes, or an upload begins
export const modelScope = new Scope(); // until another model is shown

// `where` names the section that shows it, if that is not the top of the page.
export function tell(error, title, where = "page") {
  if (error.name === "AbortError") return;
  update({ problem: { ...explained(error, title), where } }, { focus: "problem" });
  if (!(error instanceof Problem)) reportError(error);
}

export const action =
  (title, work, where) =>
  async (...given) => {
    try {
      await work(...given);
    } catch (error) {
      tell(error, title, where);
    }
  };

// Asking again while it is under way does nothing.
export const oneAtATime =
  (name, work) =>
  async (...given) => {
    if (state.busy.includes(name)) return;
    update({ busy: [...state.busy, name] });
    try {
      await work(...given);
    } finally {
      update({ busy: state.busy.filter((running) => running !== name) });
    }
  };

export function showJob(job) {
  const focus = state.screen === "running" ? undefined : "running-name";
  update({ screen: "running", job, problem: null }, { focus });
}
