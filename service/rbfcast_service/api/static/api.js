// Calls to the public API, asking for the key when the service wants one.

export class Problem extends Error {
  constructor({ detail, status, choices }) {
    super(detail);
    Object.assign(this, { status, choices });
  }
}

export const hasKey = () => Boolean(sessionStorage.getItem("key"));

let asking = null;

function askForKey() {
  const dialog = document.getElementById("key-dialog");
  const input = document.getElementById("key");
  asking ??= new Promise((resolve, reject) => {
    document.getElementById("key-hint").textContent =
      `${hasKey() ? "That key is wrong." : "This service needs its key."} The command “rbfcast key” prints it on the server.`;
    input.value = dialog.returnValue = "";
    dialog.onclose = () => {
      asking = null;
      if (!dialog.returnValue) return reject(new Problem({ detail: "This service needs its API key. Reload the page to enter it." }));
      sessionStorage.setItem("key", input.value.trim());
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

export function address(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((one) => [name, one]));
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export async function call(path, query, { headers = {}, ...init } = {}) {
  for (;;) {
    const key = hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem("key")}` } : {};
    const response = await fetch(address(path, query), { ...init, headers: { ...headers, ...key } }).catch((error) => {
      throw error.name === "AbortError" ? error : new Problem({ detail: "The service does not answer. Is it running?", status: 503 });
    });
    if (response.ok) return response;
    if (response.status !== 401) {
      const fallback = { detail: `The service answered ${response.status}.`, status: response.status };
      throw new Problem(await response.json().catch(() => fallback));
    }
    await askForKey();
  }
}

export const get = async (path, query, signal) => (await call(path, query, { signal })).json();

export const modelPath = (id) => `models/${encodeURIComponent(id)}`;
