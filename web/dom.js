// Elements. Text only ever enters the page through `h`, as text nodes and attribute values.

// Controls, and marks that reorder or break a line, are spelled out as they are in a terminal.
function printable(text) {
  return text.replace(/[^\P{Cc}\n\t]|[\u061c\u200e\u200f\u2028-\u202e\u2066-\u206f\ufff9-\ufffb]/gu, mark => {
    const code = mark.charCodeAt(0);
    return code > 0xff ? `\\u${code.toString(16).padStart(4, "0")}` : `\\x${code.toString(16).padStart(2, "0")}`;
  });
}

// A stored report's machine, options and params may hold any JSON.
const asText = value => (typeof value === "string" ? value : JSON.stringify(value) ?? "");
const asList = value => (Array.isArray(value) ? value.filter(item => item !== null) : []);
const isPresent = value => value !== undefined && value !== null && value !== false && value !== "";

function fill(element, ...children) {
  const nodes = children.flat(Infinity).filter(isPresent);
  element.replaceChildren();
  for (const node of nodes) {
    element.append(node instanceof Node ? node : printable(asText(node)));
  }
  return element;
}

// h("td.number", "1.5"). Children may be nested lists; absent ones are dropped.
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const drawn = tag === "svg" || tag === "path";
  const element = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes.filter(isPresent));
  return fill(element, children);
}

// Sets attributes; "onEVENT" adds a listener.
function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      element.addEventListener(name.slice(2), value);
    } else if (isPresent(value)) {
      element.setAttribute(name, printable(asText(value)));
    }
  }
  return element;
}

// Positions an element within its parent, by shares of the parent's size.
function place(element, shares) {
  for (const [side, share] of Object.entries(shares)) {
    element.style[side] = `${(100 * share).toFixed(3)}%`;
  }
  return element;
}

// Lets a long id wrap after its commas.
const caseId = id => h("code.id", id.split(/(?<=[,:])/).map(part => [part, h("wbr")]));
const caseTitle = (name, id) => [name && [h("span.name", name), " "], caseId(id)];
const badge = (tone, text) => h(`span.badge.${tone}`, text);
const sentence = parts => parts.filter(isPresent).map(asText).join(" · ");

// Null where there is nothing to show.
function section(title, lead, ...content) {
  const parts = content.flat(Infinity).filter(isPresent);
  return parts.length ? h("section", h("h2", title), lead && h("p.lead", lead), parts) : null;
}

// Rows of [term, description], of which the empty ones are dropped.
function facts(rows) {
  const known = rows.filter(([, value]) => isPresent(value));
  return known.length ? h("dl", known.map(([term, value]) => [h("dt", term), h("dd", value)])) : null;
}

// Keys may be lists. Groups are in the order that their keys first appear.
function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const value = keyOf(item);
    const key = typeof value === "object" ? JSON.stringify(value) : value;
    if (!groups.has(key)) {
      groups.set(key, []);
    }
    groups.get(key).push(item);
  }
  return [...groups.values()];
}

const distinct = items => [...new Set(items)];
// Math.max(...list) overflows the stack on a long list.
const largest = numbers => numbers.reduce((most, number) => (number > most ? number : most), -Infinity);
const smallest = numbers => -largest(numbers.map(number => -number));
const median = numbers => [...numbers].sort((a, b) => a - b)[numbers.length >> 1];
