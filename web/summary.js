// The summary and the totals, as src/analysis/summary.h and totals.h work them out.

// Variants across. `groups` are [title, rows], and a row is [heading, cells].
function matrix(corner, headings, groups) {
  const line = ([heading, cells]) => h("tr", set(h("th", heading), { scope: "row" }), cells);
  const band = title => h("tr.band", set(h("th", title), { colspan: headings.length + 1, scope: "rowgroup" }));
  const grid = h(headings.length > 6 ? "table.matrix.crowded" : "table.matrix",
    h("thead", h("tr", [corner, ...headings].map(heading => set(h("th", heading), { scope: "col" })))),
    groups.map(([title, rows]) => h("tbody", title && band(title), rows.map(line))));
  grid.style.setProperty("--columns", headings.length);
  return h("div.scroller", grid);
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
      isNumber(cell.of_limit) && h("span.small", showShare(cell.of_limit), h("span.optional", ` of ${bound}`))),
    partial ? h("div.small", `only ${cell.cases} of ${row.cases.length} cases`)
      : isNumber(cell.speedup) && bar(lookOf(column.variant), { value: cell.speedup }, top));
}

function summaryRow(row, columns) {
  const top = largest(row.cells.filter(cell => cell.state === "timed").map(cell => cell.speedup));
  const several = row.cases.length > 1 && h("span.small.optional", counted(row.cases.length, "case"));
  const heading = [h("span.name", row.family), " ", row.type, " ", several];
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
    [`Bars are speed-ups over ${baseline ?? "the baseline"}. ★ is a clear winner; ☆ are too close to call. `,
     limited && "Percentages are of the machine's measured limit: peak arithmetic or bandwidth. ",
     "A row of several cases has their geometric mean."],
    rows.length > 0 && [matrix("Family and type", headings, groups), unused && h("p.aside", unused),
      subsection("Where a wider ISA loses", pagedList(losses, 5, describeLoss))]);
}

function totalsTable(rows) {
  const top = largest(rows.map(total => total.time_ns));
  const draw = (value, total) => bar(`${lookOf(total.variant)}.${total.failed ? "hatched" : ""}`, { value }, top);
  return isPositive(top) && table([
    variantColumn(total => total.variant),
    { title: "Time", value: total => total.time_ns, cell: draw, kind: "chart" },
    numberColumn("Total", total => total.time_ns, showTime),
    numberColumn("Speed-up", total => total.speedup, showTimes),
    numberColumn("Failed", total => total.failed || null, count => badge("bad", counted(count, "case"))),
    textColumn("Note", total => total.note),
  ], rows);
}

function totalsSection(totals) {
  return section("Totals", "The sum of time × count over a spec's cases: shorter is faster.",
    totals.map(spec => subsection(spec.title, totalsTable(spec.rows))));
}
