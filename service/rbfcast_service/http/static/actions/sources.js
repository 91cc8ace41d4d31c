// Where data comes from. A source holds a copy of its bytes, since a browser loses a file that changes on disk.

import { pastedName } from "../facts/naming.js";
import { call, Problem } from "../service/api.js";

export async function fileSource(file, entry) {
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Problem({ title: `“${file.name}” cannot be opened`, detail: "it may be a folder, or have been moved" });
  });
  return { kind: "file", name: file.name, data: new Blob([bytes]), file, entry };
}

export const pastedSource = (text) => ({ kind: "paste", name: pastedName(text), data: new Blob([text]) });

export async function exampleSource(example, signal) {
  return {
    kind: "example",
    name: example.file,
    data: new Blob([await call(`static/${example.file}`, { signal })]),
    example,
  };
}

// The file as it is now: the source itself if nothing has changed, or null if the user has to choose it again.
// Only a file that was dropped can be opened anew. A chosen one fails, or may come cut to its old length.
export async function reread(source) {
  try {
    const file = source.entry ? await new Promise((...ends) => source.entry.file(...ends)) : source.file;
    const now = new Uint8Array(await file.arrayBuffer());
    const then = new Uint8Array(await source.data.arrayBuffer());
    if (now.length === then.length && now.every((byte, index) => byte === then[index])) return source;
    return source.entry ? await fileSource(file, source.entry) : null;
  } catch {
    return null;
  }
}
