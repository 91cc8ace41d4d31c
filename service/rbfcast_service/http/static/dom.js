// Views describe elements, and `render` brings the document in line, which keeps the focus and the scroll position.
// Text only ever becomes text nodes and attributes, so nothing from a user can become markup.

class Description {
  constructor(tag, parts) {
    const hasProperties = parts[0]?.constructor === Object;
    this.tag = tag;
    this.properties = hasProperties ? parts[0] : {};
    // What is left out keeps its place as empty text, so that its siblings are not rebuilt.
    this.children = parts
      .slice(hasProperties ? 1 : 0)
      .flat(Infinity)
      .map(described);
  }
}

const described = (child) => (child instanceof Description ? child : child === false ? "" : String(child ?? ""));

// As in `tags.p({class: "hint"}, "text", tags.a(…))`. Beside attributes and `on…` handlers, an element may have a
// `key`, which tells it from another in the same place, and `paint` and `release`, which leave its content to them.
export const tags = new Proxy(
  {},
  {
    get:
      (_, tag) =>
      (...parts) =>
        new Description(tag, parts),
  },
);

const NOT_ATTRIBUTES = ["key", "paint", "release"];
const TYPED = ["value", "checked"];
const drawn = new WeakMap();

export function render(parent, children) {
  children.map(described).forEach((child, index) => {
    const present = parent.childNodes[index];
    const node = present && matches(present, child) ? present : created(child);
    if (!present) parent.append(node);
    else if (node !== present) discard(present, node);
    if (child instanceof Description) refresh(node, child);
    else if (node.data !== child) node.data = child;
  });
  while (parent.childNodes.length > children.length) discard(parent.lastChild);
}

const created = (child) => (child instanceof Description ? document.createElement(child.tag) : new Text());

function matches(node, child) {
  const before = drawn.get(node);
  if (!(child instanceof Description)) return !before;
  return before?.tag === child.tag && ["id", "key"].every((name) => before.properties[name] === child.properties[name]);
}

function discard(node, ...successor) {
  for (const element of [node, ...(node.querySelectorAll?.("*") ?? [])]) {
    drawn.get(element)?.properties.release?.(element);
  }
  node.replaceWith(...successor);
}

function refresh(element, description) {
  const [before, after] = [drawn.get(element)?.properties ?? {}, description.properties];
  drawn.set(element, description);
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (NOT_ATTRIBUTES.includes(name) || TYPED.includes(name) || value === before[name]) continue;
    if (name.startsWith("on")) element[name] = value ?? null;
    else if (value === false || value === null || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
  if (after.paint) after.paint(element);
  else render(element, description.children);
  // After the children, as a select needs its options. What the user is typing is left alone.
  for (const name of TYPED.filter((property) => property in after)) {
    const typing = element === document.activeElement && name === "value" && after[name] === before[name];
    if (!typing && String(element[name]) !== String(after[name])) element[name] = after[name];
  }
}
