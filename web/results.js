// Tables over a report's results.

const showError = error => (isPositive(error) ? error.toExponential(1) : showNumber(error));
const showBound = share => h(share > 1 ? "span.bad" : "span", showShare(share));
// With no error, "0.0%" would suggest a loose bound, and "exact" would mislead beside a failure.
const boundCell = (share, { accuracy, status }) =>
  (accuracy.max_abs !== 0 ? showBound(share) : status === "pass" ? "exact" : "");

const errorMeasures = [
  ["Share of the bound", { key: "bound_used", show: showBound }],
  ["Units in the last place", { key: "max_ulp", show: showNumber }],
  ["Absolute error", { key: "max_abs", show: showError }],
];

function accuracyCell(results, { key, show }, top) {
  const errors = results.map(result => result.accuracy[key]);
  const value = largest(errors);
  const worst = results[errors.indexOf(value)];
  if (!worst) {
    return h("td.faint", "–");
  }
  const content = [h("div.figures", value === 0 ? h("span.faint", "no error") : show(value)),
    bar(`${lookOf(worst.variant)}.${worst.accuracy.bound_used > 1 ? "hatched" : ""}`, { value }, top)];
  return set(h(key === "bound_used" ? "td.gauge" : "td", content), { title: `Largest in ${worst.of.id}` });
}

function accuracyMatrix(results, measured) {
  const variants = distinct(results.map(result => result.variant));
  const rows = groupBy(results, result => kindOf(result.of)).map(kind => {
    const top = measured.key === "bound_used" ? 1 : largest(kind.map(result => result.accuracy[measured.key]));
    const cells = variants.map(name => accuracyCell(kind.filter(result => result.variant === name), measured, top));
    return [[h("span.name", kind[0].of.family), " ", typeOf(kind[0].of)], cells];
  });
  return matrix("Family and type", variants.map(variantLabel), [[null, rows]]);
}

function accuracySection(report) {
  const results = report.results.filter(result => result.accuracy);
  // Rows of nothing but zeros would bury the others.
  const kinds = groupBy(results, result => kindOf(result.of));
  const isExact = kind => kind.every(({ accuracy }) => accuracy.max_abs === 0 && !accuracy.mismatches);
  const inexact = kinds.filter(kind => !isExact(kind)).flat();
  const exact = kinds.filter(isExact).map(kind => kindOf(kind[0].of));
  const body = h("div");
  const draw = measured => fill(body, accuracyMatrix(inexact, measured));
  return section("Accuracy",
    "Each variant's largest error on random inputs. Every output element has its own bound, and over 100% of it fails.",
    inexact.length > 0 && [controlBar(choice("Show", errorMeasures, draw)), draw(errorMeasures[0][1])],
    exact.length > 0 && h("p.aside", `No variant had any error on these inputs in: ${exact.join(", ")}.`));
}

// Without times there are no charts, so this is the overview.
function verdictsSection({ results }) {
  const having = status => group => group.filter(result => result.status === status).length;
  const alarm = tone => count => badge(tone, showCount(count));
  return section("Verdicts", null, !results.some(isTimed) && table([
    textColumn("Family", group => group[0].of.family),
    variantColumn(group => group[0].variant),
    numberColumn("Passed", having("pass")),
    numberColumn("Failed", group => having("fail")(group) || null, alarm("bad")),
    numberColumn("Errors", group => having("error")(group) || null, alarm("bad")),
    numberColumn("Warned", group => group.filter(result => result.warnings.length).length || null, alarm("warn")),
    numberColumn("Skipped", having("skip")),
  ], groupBy(results, result => [result.of.family, result.variant])));
}

const noteOf = result => (result.failure ? failureKind(result.failure)
  : result.reason ?? [...result.warnings, ...speedRemarks(result)].join("; "));

function resultsSection({ results }) {
  const columns = [
    caseColumn(result => result.of.id, result => result.of.name),
    variantColumn(result => result.variant),
    textColumn("Verdict", result => result.status, (_, result) => statusBadge(result)),
    numberColumn("Time", timeOf, showTime),
    { title: "95% CI", value: result => isTimed(result) && spreadOf(timeRange(result.time)), kind: "number",
      cell: (_, result) => spreadMark(result, timeRange(result.time)) },
    numberColumn("p99", result => result.time?.p99_ns, showTime),
    numberColumn("Prepare", result => result.time?.prepare_ns, showTime),
    numberColumn("GFLOP/s", result => result.gflops, showNumber),
    numberColumn("GB/s", result => result.gbps, showNumber),
    numberColumn("Speed-up", result => result.speedup, showTimes),
    numberColumn("Of limit", result => result.of_limit, showShare),
    numberColumn("Max error", result => result.accuracy?.max_abs, showError),
    { ...numberColumn("Of bound", result => result.accuracy?.bound_used), cell: boundCell },
    textColumn("Note", noteOf),
  ];
  const filter = {
    text: result => `${searchText(result.of)} ${result.variant} ${noteOf(result)}`,
    facets: [["Family", result => result.of.family], ["Variant", result => result.variant],
             ["Verdict", result => result.status]],
  };
  return section("Results", null, table(columns, results, { filter, size: 25 }));
}
