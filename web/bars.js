// A card per case, with a bar per variant.

function barRow(result, metric, top) {
  const range = measure(metric, result);
  const name = h("span.label", set(variantLabel(result.variant), { title: result.variant }));
  if (!range) {
    const why = hasPassed(result) ? "not measured" : noteOf(result);
    return h("div.row", name, h("span.why", !hasPassed(result) && [statusBadge(result), " "], why));
  }
  const look = `${lookOf(result.variant)}.${hasPassed(result) ? "" : "hatched"}`;
  const aside = metric.key === "speedup" ? showTime(timeOf(result)) : showTimes(result.speedup);
  return h("div.row", name, bar(look, range, top), h("span.number.strong", metric.show(range.value)),
    h("span.number", spreadMark(result, range)), h("span.number", hasPassed(result) ? aside : statusBadge(result)));
}

function caseCard(item, chosen) {
  const metric = chosen ?? naturalMetric(item.results);
  const ran = item.results.filter(result => result.status !== "skip");
  const skipped = item.results.filter(result => result.status === "skip");
  const highs = ran.map(result => measure(metric, result)).flatMap(range => [range?.value, range?.high]);
  const top = Math.max(largest(highs), metric.key === "of_limit" ? 1 : 0);
  const rows = ran.map(result => barRow(result, metric, top));
  const timed = ran.map((result, i) => [result, rows[i]]).filter(([result]) => isTimed(result));
  const chart = explorable(h("div.bars", rows), item.id, timed.length,
    index => showTip(timed[index][1], describeResult(timed[index][0])),
    event => timed.findIndex(([, row]) => row.contains(event.target)));
  return h("article.card",
    h("header", h("h3", caseTitle(item.name, item.id)), h("span.unit", metric.title)), chart,
    ran.map(result => speedRemarks(result).map(remark => h("p.small", `${result.variant}: ${remark}`))),
    skipped.length > 0 && h("p.small", `Skipped by ${skipped.map(result => result.variant).join(", ")}`));
}

// Cards with a filter and a choice of metric. `draw(item, metric)` gets null for the item's natural one.
function cardGrid(items, results, { size, filter, draw }) {
  let metric = null;
  const pages = paged(items, size, shown => h("div.cards", shown.map(item => draw(item, metric))));
  const choose = chosen => {
    metric = chosen;
    pages.redraw();
  };
  return [controlBar(filters(items, filter, pages.show), metricChoice(results, choose)), pages.element];
}

function casesSection(report, cases) {
  const timed = cases.filter(item => item.results.some(isTimed));
  const baseline = report.options?.baseline;
  const filter = { text: searchText, facets: [["Family", item => item.family], ["Type", typeOf]] };
  const exceptions = Object.entries(report.options?.baselines ?? {})
    .map(([family, variant]) => ` (for ${family}, over ${variant})`).join("");
  return section("Cases",
    ["Each case has its own scale. Whiskers and ± are 95% intervals, which describe this run only. ",
     baseline && ["Speed-ups are over ", baseline, exceptions, "."]],
    timed.length > 0 && cardGrid(timed, report.results, { size: 24, filter, draw: caseCard }));
}
