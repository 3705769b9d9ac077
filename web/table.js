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
