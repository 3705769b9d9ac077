// Plots, and the charts of cases and rooflines.

// Axes, lines and points. All is placed by shares of the plot, so it fits any width and any paper.
// An axis is {at(value): 0 to 1, ticks: [[value, label]], title}.

function linearAxis(low, high, label, title) {
  const rough = (high - low) / 5 || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find(factor => factor * power >= rough) ?? 10);
  const [first, last] = [Math.floor(low / step), Math.max(Math.ceil(high / step), Math.floor(low / step) + 1)];
  const values = Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
  return { at: value => (value / step - first) / (last - first), ticks: values.map(v => [v, label(v)]), title };
}

// Its ends are `low` and `high` themselves. Ticks are at powers of `base`, thinned to about six; a short decimal
// axis has them at 2 and 5 too.
function logAxis(low, high, label, title, base = 10) {
  const log = value => Math.log(value) / Math.log(base);
  const span = log(high) - log(low) || 1;
  const at = value => (log(value) - log(low)) / span;
  const every = Math.ceil(span / 6);
  const first = Math.floor(log(low) / every);
  const powers = Array.from({ length: 8 }, (_, i) => base ** ((first + i) * every));
  const values = powers.flatMap(power => (base === 10 && span < 2.5 ? [power, 2 * power, 5 * power] : power));
  const ticks = values.filter(value => Math.abs(at(value) - 0.5) < 0.501).map(value => [value, label(value)]);
  return { at, ticks, title, low, high };
}

const clamped = share => Math.min(Math.max(share, 0), 1) || 0;

// `lines` are {look, corners: [[x, y]]}, where `look` is classes for `h`. `points` are
// {x, y, look, failed, describe()}, and get markers unless they are `bare`. `labels` are {x, y, text, side}.
function plot({ x, y, lines, points, labels = [] }) {
  const at = item => ({ left: clamped(x.at(item.x)), bottom: clamped(y.at(item.y)) });
  const corner = ([a, b]) => `${(100 * clamped(x.at(a))).toFixed(2)} ${(100 * (1 - clamped(y.at(b)))).toFixed(2)}`;
  const paths = lines.map(line => set(h(`path.${line.look}`), { d: `M${line.corners.map(corner).join("L")}` }));
  const marker = point => place(h(`span.marker.${point.look}.${point.failed ? "failed" : ""}`), at(point));
  const cursor = h("span.cursor");
  const area = h("div.area",
    y.ticks.map(([value, label]) => place(h("div.rule.across", h("span", label)), { bottom: y.at(value) })),
    x.ticks.map(([value, label]) => place(h("div.rule.up", h("span", label)), { left: x.at(value) })),
    set(h("svg", paths), { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }),
    labels.map(label => place(h(`span.note.${label.side}`, label.text), at(label))),
    points.filter(point => !point.bare || point.failed).map(marker), cursor);

  const spots = points.map(at);
  const nearest = event => {
    const reach = 40;
    const box = area.getBoundingClientRect();
    const distances = spots.map(({ left, bottom }) =>
      Math.hypot(box.left + left * box.width - event.clientX, box.bottom - bottom * box.height - event.clientY));
    const least = smallest(distances);
    return least < reach ? distances.indexOf(least) : -1;
  };
  const visit = index => showTip(place(cursor, spots[index]), points[index].describe());
  explorable(area, `${y.title} over ${x.title}`, points.length, visit, nearest);
  return h("div.plot", h("div.y-title", y.title), area, h("div.x-title", x.title));
}

// Of a point that has a `result`.
const resultPoint = point => ({
  ...point, look: lookOf(point.result.variant), failed: !hasPassed(point.result),
  describe: () => describeResult(point.result),
});

// A bar from 0 to `value`, with a whisker from `low` to `high`, where `top` is the whole width.
function bar(look, { value, low, high }, top) {
  const share = amount => clamped(amount / top);
  return h("span.track", place(h(`span.bar.${look}`), { width: share(value) }),
    low < high && place(h("span.whisker"), { left: share(low), width: share(high) - share(low) }));
}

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

// Rooflines, from the two limits that were measured beside each result.

const intensityOf = result => result.gflops / result.gbps;
const hasRoofs = result =>
  isTimed(result) && [result.gflops, result.gbps, result.limit?.gflops, result.limit?.gbps].every(isPositive);
const byPosition = (a, b) => a.x - b.x || a.y - b.y;

// More would be a blot, and slow to draw.
const mostRooflinePoints = 1500;

function rooflinePlot({ points, ...drawing }) {
  const every = Math.ceil(points.length / mostRooflinePoints);
  const cases = new Set(distinct(points.map(point => point.result.of)).filter((_, i) => i % every === 0));
  const shown = points.filter(point => cases.has(point.result.of)).sort(byPosition);
  return [plot({ ...drawing, points: shown.map(resultPoint) }), legend(points.map(point => point.result)),
    every > 1 && h("p.caption", `One case in ${every} is drawn.`)];
}

// Dividing each result by its own roofs lets all types, ISAs and devices share one.
function commonRoofline(results) {
  const points = results.map(result => ({
    x: intensityOf(result) / (result.limit.gflops / result.limit.gbps), y: result.gflops / result.limit.gflops, result,
  }));
  const [xs, ys] = [points.map(point => point.x), points.map(point => point.y)];
  const x = logAxis(Math.min(smallest(xs), 0.2) / 2, Math.max(largest(xs), 5) * 2, showRound,
    "Operations per byte, where 1 is the ridge");
  const y = logAxis(Math.min(smallest(ys), 0.15) / 1.5, Math.max(largest(ys), 1) * 1.5, showPercent,
    "Share of peak arithmetic");
  const start = Math.max(x.low, y.low);
  return h("article.card", h("header", h("h3", h("span.name", "Every result under its own roofs"))), rooflinePlot({
    x, y, points,
    lines: [{ look: "roof", corners: [[start, start], [1, 1], [x.high, 1]] }],
    labels: [{ x: x.high, y: 1, text: "bound by arithmetic", side: "end" },
             { x: x.low, y: 1, text: "bound by memory", side: "start" }],
  }));
}

// A level that bounds none of these results is drawn from the machine's own table: the roof beside a result that only
// just overflows a cache is nearly that cache's, and would put the levels out of order.
function bandwidthRoofs(results, machine) {
  const threads = !results[0].device && threadsOf(results[0].of, machine);
  const rows = asList(machine?.limits?.bandwidth).filter(row => row.threads === threads && isPositive(row.gbps));
  const counts = result =>
    intensityOf(result) <= result.limit.gflops / result.limit.gbps ||
    !rows.some(row => row.level === result.limit.level);
  const beside = groupBy(results.filter(counts), result => result.limit.level)
    .map(group => ({ level: group[0].limit.level, gbps: median(group.map(result => result.limit.gbps)) }));
  const others = rows.filter(row => !beside.some(roof => roof.level === row.level));
  return [...beside, ...others.map(row => ({ level: row.level, gbps: row.gbps, distant: true }))];
}

function plainRoofline(results, machine) {
  const points = results.map(result => ({ x: intensityOf(result), y: result.gflops, result }));
  const own = groupBy(results, result => result.variant)
    .map(group => ({ variant: group[0].variant, gflops: median(group.map(result => result.limit.gflops)) }));
  // The variants of a case share a roof, except in a stored report that gave each its own.
  const shared = results.every(result => isNumber(result.time.mean_ns));
  const peaks = shared ? [{ gflops: median(results.map(result => result.limit.gflops)) }] : own;
  const slopes = bandwidthRoofs(results, machine).sort((a, b) => b.gbps - a.gbps);
  const [peak, widest] = [largest(peaks.map(roof => roof.gflops)), slopes[0].gbps];
  const xs = [...points.map(point => point.x), ...slopes.map(roof => peak / roof.gbps)];
  const ys = [...points.map(point => point.y), ...peaks.map(roof => roof.gflops)];
  const y = logAxis(smallest(ys) / 2, largest(ys) * 1.5, showRound, "GFLOP/s");
  const x = logAxis(Math.min(smallest(xs) / 2, y.low / widest), largest(xs) * 2, showRound, "Operations per byte");
  const foot = ({ gbps }) => [y.low / gbps, y.low];
  const hidesAnother = i => peaks.slice(0, i).some(other => Math.abs(other.gflops / peaks[i].gflops - 1) < 0.05);
  const lines = [
    ...slopes.map(roof => ({
      look: roof.distant ? "roof.distant" : "roof", corners: [foot(roof), [peak / roof.gbps, peak]],
    })),
    ...peaks.map(({ variant, gflops }, i) => ({
      look: shared ? "roof" : `${lookOf(variant)}.${hidesAnother(i) ? "dashed" : ""}`,
      corners: [[gflops / widest, gflops], [x.high, gflops]],
    })),
  ];
  const names = slopes.map(roof => `${asText(roof.level)} ${showNumber(roof.gbps)}`).join(", ");
  return [rooflinePlot({ x, y, lines, points }), h("p.caption", `Slopes from the left: ${names} GB/s`)];
}

function rooflineKind({ of: item, device }) {
  const threads = item.params.get("threads") ?? 1;
  return `${kindOf(item)}, ${device ?? (threads === 1 ? "1 thread" : `${asText(threads)} threads`)}`;
}

function rooflineByKind(results, machine) {
  const kinds = groupBy(results, rooflineKind).sort((a, b) => b.length - a.length);
  const body = h("div");
  const draw = kind => fill(body, plainRoofline(kind, machine));
  draw(kinds[0]);
  const menu = choice("Roofline of", kinds.map(kind => [rooflineKind(kind[0]), kind]), draw);
  return h("article.card", h("header", menu || h("h3", h("span.name", rooflineKind(kinds[0][0])))), body);
}

function rooflineSection(report) {
  const results = report.results.filter(hasRoofs);
  return section("Roofline",
    "A point on a roof runs as fast as the hardware allows. Flat roofs are peak arithmetic, and " +
    "slopes the bandwidth of where the tensors fit: the medians of what was measured beside each result. Dotted " +
    "slopes are the machine's other levels.",
    results.length > 0 && h("div.cards.rooflines", rooflineByKind(results, report.machine), commonRoofline(results)));
}
