// The summary that src/report/summary.h works out, and each spec's totals.

// Variants across. `groups` are [title, rows], and a row is [heading, cells].
function matrix(corner, headings, groups) {
  const line = ([heading, cells]) => h("tr", set(h("th", heading), { scope: "row" }), cells);
  const band = title => h("tr.band", set(h("th", title), { colspan: headings.length + 1, scope: "rowgroup" }));
  return h("div.scroller", h("table.matrix",
    h("thead", h("tr", [corner, ...headings].map(heading => set(h("th", heading), { scope: "col" })))),
    groups.map(([title, rows]) => h("tbody", title && band(title), rows.map(line)))));
}

function summaryCell(cell, column, row, top) {
  if (cell.state === "absent") {
    return h("td.faint", "–");
  }
  if (cell.state === "failed" || cell.state === "error") {
    return h("td", badge("bad", cell.state));
  }
  const bound = { arithmetic: "peak", memory: "bandwidth" }[cell.bound_by] ?? "limit";
  const mark = { winner: "★", tied: "☆" }[cell.rank];
  const partial = cell.state === "partial";
  return h(`td.${cell.rank ? "best" : ""}.${partial ? "faint" : ""}`,
    h("div.figures",
      h("span.strong", showTimes(cell.speedup) || showTime(cell.time_ns),
        mark && set(h("span.star", mark), { role: "img", "aria-label": cell.rank })),
      isNumber(cell.of_limit) && h("span.small", `${showShare(cell.of_limit)} of ${bound}`)),
    partial ? h("div.small", `only ${cell.cases} of ${row.cases.length} cases`)
      : isNumber(cell.speedup) && bar(lookOf(column.variant), { value: cell.speedup }, top));
}

function summaryRow(row, columns) {
  const top = largest(row.cells.filter(cell => cell.state === "timed").map(cell => cell.speedup));
  const heading = [h("span.name", row.family), " ", row.type, " ", h("span.small", counted(row.cases.length, "case"))];
  return [heading, row.cells.map((cell, i) => summaryCell(cell, columns[i], row, top))];
}

function summarySection({ baseline, columns, rows, losses, unused }) {
  const headings = columns.map(({ variant, device }) => [variantLabel(variant), device && h("div.small", device)]);
  const groups = groupBy(rows, row => row.section)
    .map(group => [group[0].section, group.map(row => summaryRow(row, columns))]);
  const describeLoss = loss => [variantLabel(loss.variant), ` takes ${showTimes(loss.ratio)} the time of `,
    variantLabel(loss.beaten_by), " on ", caseTitle(loss.name, loss.case)];
  const limited = rows.some(row => row.cells.some(cell => isNumber(cell.of_limit)));
  return section("Summary",
    `Speed-up over ${baseline ?? "the baseline"}${limited ? " and share of the measured limit" : ""}, as geometric ` +
    "means over each row's cases. ★ is the clear winner, and ☆ marks those too close to call.",
    rows.length > 0 && [matrix("Family and type", headings, groups), unused && h("p.aside", unused),
      subsection("Where a wider ISA loses", pagedList(losses, 5, describeLoss))]);
}

// A variant that wasn't timed on every case has no total, since that would look like the best one.
function totalOf(results, caseCount) {
  const timed = results.filter(isTimed);
  const weighted = amount => sum(timed.map(result => result.of.count * amount(result)));
  const value = timed.length === caseCount ? weighted(result => result.time.median_ns) : NaN;
  return {
    variant: results[0].variant, timed: timed.length, value,
    failed: results.filter(result => result.status === "fail").length,
    speedup: weighted(result => result.time.median_ns * result.speedup) / value,
  };
}

function totalsTable(cases) {
  const totals = groupBy(cases.flatMap(item => item.results), result => result.variant)
    .map(results => totalOf(results, cases.length));
  const top = largest(totals.map(total => total.value));
  const draw = (_, total) => bar(`${lookOf(total.variant)}.${total.failed ? "hatched" : ""}`, total, top);
  return isPositive(top) && table([
    variantColumn(total => total.variant),
    { title: "Time", value: total => total.value, cell: draw, kind: "chart" },
    numberColumn("Total", total => total.value, showTime),
    numberColumn("Speed-up", total => total.speedup, showTimes),
    numberColumn("Failed", total => total.failed || null, count => badge("bad", counted(count, "case"))),
    textColumn("Note", total => total.timed < cases.length && `timed on only ${total.timed} of ${cases.length}`),
  ], totals);
}

// A plain sum over unrelated cases means nothing, so only specs that give counts have one.
function totalsSection(cases) {
  const specs = groupBy(cases, item => item.spec).filter(items => items.some(item => item.count !== 1));
  return section("Totals", "The sum of median time × count over a spec's cases.", specs.map(items =>
    subsection(`${items[0].spec ?? "Inline cases"}: ${counted(items.length, "case")}`, totalsTable(items))));
}
