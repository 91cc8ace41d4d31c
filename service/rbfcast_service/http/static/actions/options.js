// The options come from the API's own description, so they are always its options.

import { get } from "../service/api.js";
import { state, update } from "../state.js";

export async function describeOptions() {
  if (state.fields) return state.fields;
  const { paths } = await get("openapi.json");
  const queried = (path) =>
    paths[path].post.parameters.filter((parameter) => parameter.in === "query" && parameter.name !== "wait");
  const reading = queried("/preview")
    .map((parameter) => parameter.name)
    .filter((name) => name !== "horizon");
  const fields = queried("/fit").map(({ name, description, schema }) => ({
    name,
    description: description.replaceAll("`", ""),
    schema,
    choices: schema.enum ?? (schema.type === "boolean" ? ["true", "false"] : null),
    reading: reading.includes(name),
  }));
  update({ fields });
  return fields;
}
