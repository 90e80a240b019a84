// Builds elements. A string is only ever text: nothing here parses markup.

const SVG = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "path", "polygon", "polyline"]);
const PROPERTIES = new Set(["value", "checked", "srcObject", "muted"]);

/** h("a#id.one.two", {href, onclick, style: {…}}, …children). The attributes may be left out. */
export function h(spec, ...children) {
  const [head, ...classes] = spec.split(".");
  const [tag, id] = head.split("#");
  const element = SVG_TAGS.has(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (id) element.id = id;
  element.classList.add(...classes.filter(Boolean));
  // First, since a select takes its value from among them.
  fill(element, children);
  for (const [key, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") style(element, value);
    else if (PROPERTIES.has(key)) element[key] = value;
    else element.setAttribute(key, value === true ? "" : value);
  }
  return element;
}

/** Replaces the children. Lists are flattened, and null, false and "" are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Fills only when `key` has changed, so that polling takes no focus or selection away. */
export function refill(element, key, render) {
  const told = JSON.stringify(key);
  if (element.filledFor === told) return;
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.keep;
  element.filledFor = told;
  fill(element, render());
  if (focused) element.querySelector(`[data-keep="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

export function style(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
}

export const percent = (fraction) => `${(fraction * 100).toFixed(2)}%`;

export function whenVisible(element, action) {
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    action();
  });
  observer.observe(element);
}
