// Filters, paging and copying.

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
