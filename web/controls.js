// What a reader operates: filters, paging, copying, tables and the tooltip.

// `options` are [label, value].
function choice(label, options, onChange) {
  const select = h("select", options.map(([text]) => h("option", text)));
  set(select, { onchange: () => onChange(options[select.selectedIndex][1]) });
  return options.length > 1 && h("label", h("span", label), select);
}

// Narrows `items` by words, which must all occur in `text(item)`, and by a menu for each of `facets`:
// [label, function of an item]. Returns the controls.
function filters(items, { text, facets = [] }, onChange) {
  const tests = new Map();
  const apply = (name, test) => {
    tests.set(name, test);
    const all = [...tests.values()];
    onChange(items.filter(item => all.every(passes => passes(item))));
  };
  const input = set(h("input"), { type: "search", placeholder: "Words to match", spellcheck: "false" });
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(isPresent);
    apply(input, item => words.every(word => text(item).toLowerCase().includes(word)));
  });
  const menus = facets.map(([label, valueOf]) => {
    const values = distinct(items.map(valueOf)).filter(isPresent);
    const options = [["All", null], ...values.map(value => [value, value])];
    return values.length > 1 &&
      choice(label, options, value => apply(label, item => value === null || valueOf(item) === value));
  });
  return items.length > 3 ? [h("label", h("span", "Filter"), input), menus] : [];
}

const controlBar = (...controls) => h("div.toolbar", controls);

// Draws `size` items at a time, so a page costs the same however long the report is.
// Returns {element, show(items), redraw()}.
function paged(items, size, draw) {
  const printedPages = 10;
  const body = h("div");
  const position = set(h("span"), { role: "status" });
  let first = 0;
  const step = (label, by) => set(h("button", label), { type: "button", onclick: () => turnTo(first / size + by) });
  const [back, forward] = [step("Previous", -1), step("Next", 1)];
  const number = set(h("input"), { type: "number", min: 1, onchange: () => turnTo(Math.round(number.value) - 1) });
  const jump = h("label", h("span", "Page"), number);
  const pager = h("div.pager", position, jump, back, forward);

  function redraw(count = size) {
    const shown = items.slice(first, first + count);
    const content = shown.length ? draw(shown) : h("p.faint", "Nothing matches.");
    if (content !== body.firstChild) {
      fill(body, content);
    }
    fill(position, `${showCount(first + 1)}–${showCount(first + shown.length)} of ${showCount(items.length)}`);
    pager.hidden = shown.length === items.length;
    jump.hidden = items.length <= 5 * size;
    number.value = first / size + 1;
    // Unlike `disabled`, this leaves the keyboard's focus where it is.
    back.setAttribute("aria-disabled", first === 0);
    forward.setAttribute("aria-disabled", first + count >= items.length);
  }

  function turnTo(page) {
    first = size * Math.max(Math.min(page, Math.ceil(items.length / size) - 1), 0);
    redraw();
    if (body.getBoundingClientRect().top < 0) {
      body.scrollIntoView();
    }
  }

  function show(others) {
    [items, first] = [others, 0];
    redraw();
  }

  redraw();
  const element = set(h("div.paged", body, pager), {
    onbeforeprint: () => redraw(size * printedPages),
    onafterprint: () => redraw(),
  });
  return { element, show, redraw };
}

const pagedList = (items, size, draw) =>
  items.length > 0 && paged(items, size, shown => h("ul.list", shown.map(item => h("li", draw(item))))).element;

function copyable(text) {
  const code = h("pre", text);
  const button = set(h("button", "Copy"), { type: "button", "aria-live": "polite" });
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text);
      fill(button, "Copied");
    } catch {
      // A page served over plain HTTP has no clipboard.
      getSelection().selectAllChildren(code);
      fill(button, "Selected");
    }
    setTimeout(() => fill(button, "Copy"), 2000);
  });
  return h("div.copyable", code, button);
}

// Tables that sort, filter and page. A column is {title, value(row), cell(value, row), kind}: `value` is
// what it sorts by, `cell` what it shows, and `kind` a class. A column with no value in any row is left out.

const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;
const hasValue = value => isPresent(value) && !Number.isNaN(value);

const textColumn = (title, value, cell) => ({ title, value, cell, kind: "text" });
const numberColumn = (title, value, show = showCount) =>
  ({ title, value, cell: number => show(number), kind: "number" });
const caseColumn = (value, nameOf) =>
  ({ title: "Case", value, cell: (id, row) => caseTitle(nameOf(row), id), kind: "case" });
const variantColumn = value => textColumn("Variant", value, variantLabel);

// Rows without a value come last, whichever way it goes.
function sortedRows(rows, { column, direction }) {
  const keyed = rows.map(row => [column.value(row), row]);
  const compare = (a, b) => (isNumber(a) && isNumber(b) ? a - b : naturalOrder(asText(a), asText(b)));
  const known = keyed.filter(([key]) => hasValue(key)).sort(([a], [b]) => direction * compare(a, b));
  return [...known, ...keyed.filter(([key]) => !hasValue(key))].map(([, row]) => row);
}

function tableRow(columns, row) {
  return h("tr", columns.map(({ value, cell, kind }) => {
    const content = value(row);
    return h(`td.${kind}`, hasValue(content) && (cell ? cell(content, row) : content));
  }));
}

// A third press brings back the report's own order.
function nextSort(sort, column) {
  if (sort?.column !== column) {
    return { column, direction: 1 };
  }
  return sort.direction > 0 ? { column, direction: -1 } : null;
}

// With `filter`, as `filters` takes it, the table gets a toolbar.
function table(allColumns, allRows, { filter, size = 50 } = {}) {
  if (!allRows.length) {
    return null;
  }
  const columns = allColumns.filter(column => allRows.some(row => hasValue(column.value(row))));
  let rows = allRows;
  let sort = null;
  const headings = columns.map(column => {
    const button = set(h("button", column.title), { type: "button", onclick: () => sortBy(column) });
    return set(h(`th.${column.kind}`, column.heading ?? button), { scope: "col" });
  });
  // Only the body is redrawn, which keeps the focus and the sideways scroll.
  const body = h("tbody");
  const frame = h("div.scroller", h("table", h("thead", h("tr", headings)), body));
  const pages = paged(rows, size, shown => {
    fill(body, shown.map(row => tableRow(columns, row)));
    return frame;
  });
  const update = () => pages.show(sort ? sortedRows(rows, sort) : rows);

  function sortBy(column) {
    sort = nextSort(sort, column);
    const order = sort && (sort.direction > 0 ? "ascending" : "descending");
    headings.forEach((heading, i) => heading.setAttribute("aria-sort", (columns[i] === column && order) || "none"));
    update();
  }

  const controls = filter && controlBar(filters(allRows, filter, kept => {
    rows = kept;
    update();
  }));
  return [controls, pages.element];
}

// One tooltip, for the pointer and the keyboard alike.

function showTip(anchor, content) {
  const tip = fill(document.getElementById("tip"), content);
  const margin = 8;
  const target = anchor.getBoundingClientRect();
  tip.hidden = false;
  const left = Math.min(target.left, document.documentElement.clientWidth - tip.offsetWidth - margin);
  const fitsBelow = target.bottom + tip.offsetHeight + 2 * margin < innerHeight;
  const top = fitsBelow ? target.bottom + margin : target.top - tip.offsetHeight - margin;
  tip.style.left = `${scrollX + Math.max(left, margin)}px`;
  tip.style.top = `${scrollY + top}px`;
}

function hideTip() {
  document.getElementById("tip").hidden = true;
}

// Makes a chart one stop for Tab, within which the arrow keys step through `count` things.
// `visit(index)` shows one of them, and `indexAt(event)` finds the one under the pointer, or -1.
function explorable(chart, label, count, visit, indexAt) {
  const steps = new Map([["ArrowRight", 1], ["ArrowDown", 1], ["ArrowLeft", -1], ["ArrowUp", -1]]);
  let current = 0;
  const leave = () => {
    chart.classList.remove("explored");
    hideTip();
  };
  const go = index => {
    if (index < 0) {
      leave();
    } else {
      current = index;
      chart.classList.add("explored");
      visit(index);
    }
  };
  return set(chart, {
    tabindex: 0,
    role: "group",
    "aria-label": `${label}. Arrow keys step through the values.`,
    onpointermove: event => go(indexAt(event)),
    onpointerdown: event => go(indexAt(event)),
    onpointerleave: event => event.pointerType === "mouse" && leave(),
    onfocus: () => chart.matches(":focus-visible") && go(current),
    onblur: leave,
    onkeydown: event => {
      if (steps.has(event.key)) {
        event.preventDefault();
        go((current + steps.get(event.key) + count) % count);
      } else if (event.key === "Escape") {
        leave();
      }
    },
  });
}
