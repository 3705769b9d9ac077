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
  return [plot({ ...drawing, points: shown }), legend(points.map(point => point.result)),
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
