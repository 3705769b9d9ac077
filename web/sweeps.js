// A chart per sweep, with a line per variant.

const sweepAxisTitle = sweep => sweep.fields.join(" = ");

function sweepId({ fixed, steps }) {
  const settings = fixed.map(([field, value]) => `${field}=${asText(value)}`).join(",");
  return [steps[0].item.family, settings].filter(isPresent).join(":");
}

function sweepName({ steps }) {
  const names = distinct(steps.map(step => step.item.name));
  return names.length === 1 ? names[0] : undefined;
}

// Logarithmic where the steps grow by a factor.
function sweepAxis(sweep) {
  const sizes = sweep.steps.map(step => step.x);
  const [low, high, title] = [sizes[0], sizes[sizes.length - 1], sweepAxisTitle(sweep)];
  if (low > 0 && high >= 4 * low && median(sizes) < low + 0.4 * (high - low)) {
    const decimal = sizes.every(size => size < 10 || size % 10 === 0) && high >= 100;
    const [base, step, units] = decimal ? [10, 1000, ["", "k", "M", "G"]] : [2, 1024, ["", "Ki", "Mi", "Gi"]];
    return logAxis(low, high, size => showRound(...scaled(size, step, units)), title, base);
  }
  const axis = linearAxis(low, high, showRound, title);
  const whole = axis.ticks.filter(([, text]) => !text.includes("."));
  return sizes.every(Number.isInteger) ? { ...axis, ticks: whole } : axis;
}

// A line breaks where its variant has no passing result, so as not to suggest one.
function variantLines(points) {
  const passing = points.filter(point => hasPassed(point.result));
  const runs = groupBy(passing.map((point, i) => [point, point.step - i]), ([, gaps]) => gaps);
  const look = lookOf(points[0].result.variant);
  return runs.map(run => run.map(([point]) => point)).flatMap(run => [
    { look: `${look}.band`, corners: [...run.map(p => [p.x, p.low]), ...run.map(p => [p.x, p.high]).reverse()] },
    { look, corners: run.map(point => [point.x, point.y]) },
  ]);
}

function sweepPlot(sweep, results, metric) {
  const mostMarkedSteps = 40;
  const points = sweep.steps.flatMap(({ x, item }, step) => item.results.flatMap(result => {
    const range = measure(metric, result);
    const { value, low, high } = range ?? {};
    return range ? [{ x, y: value, low: low || value, high: high || value, step, result }] : [];
  }));
  if (!points.length) {
    return h("p.small", "Not measured.");
  }
  const [low, high] = [smallest(points.map(point => point.low)), largest(points.map(point => point.high))];
  const { tick, title } = metric;
  const y = metric.logarithmic ? logAxis(low / 2, high * 2, tick, title) : linearAxis(0, high, tick, title);
  const series = groupBy(points, point => point.result.variant);
  return [plot({ x: sweepAxis(sweep), y, lines: series.flatMap(variantLines), points: series.flat(),
                 bare: sweep.steps.length > mostMarkedSteps }), legend(results)];
}

function sweepCard(sweep, chosen) {
  const results = sweep.steps.flatMap(step => step.item.results).filter(isTimed);
  return h("article.card",
    h("header", h("h3", caseTitle(sweepName(sweep), sweepId(sweep))), h("span.unit", `over ${sweepAxisTitle(sweep)}`)),
    sweepPlot(sweep, results, chosen ?? naturalMetric(results)));
}

function sweepsSection(report, cases) {
  const sweeps = findSweeps(cases, report.machine);
  const filter = {
    text: sweep => `${sweepName(sweep) ?? ""} ${sweepId(sweep)}`,
    facets: [["Family", sweep => sweep.steps[0].item.family], ["Over", sweepAxisTitle]],
  };
  return section("Sweeps",
    "Cases that differ in one size, or in the number of threads. Bands are 95% intervals, and a cross is a result " +
    "that failed. Cases were timed one after another, so the machine's drift shows along a line.",
    sweeps.length > 0 && cardGrid(sweeps, report.results, { size: 6, filter, draw: sweepCard }));
}
