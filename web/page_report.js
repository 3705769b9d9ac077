// A report's page, with its tables.

// The totals, as src/analysis/tally.h works them out.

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
    textColumn("Implementation", result => result.implementation),
    textColumn("Note", noteOf),
  ];
  const filter = {
    text: result => `${searchText(result.of)} ${result.variant} ${result.implementation ?? ""} ${noteOf(result)}`,
    facets: [["Family", result => result.of.family], ["Variant", result => result.variant],
             ["Verdict", result => result.status]],
  };
  return section("Results", null, table(columns, results, { filter, size: 25 }));
}

// A page is {name, title, draw()}, where `draw` gives its header and sections.

function reportOutcome(report, cases) {
  const { results } = report;
  const [passed, failed, errors, skipped] =
    ["pass", "fail", "error", "skip"].map(status => results.filter(result => result.status === status).length);
  const warned = results.filter(result => result.warnings.length).length;
  const detail = sentence([counted(cases.length, "case"), `${showCount(passed)} passed`, `${showCount(failed)} failed`,
    skipped > 0 && `${showCount(skipped)} skipped`, errors > 0 && counted(errors, "error"),
    warned > 0 && `${showCount(warned)} with warnings`]);
  const [, tone, headline] = [
    [failed, "bad", `${counted(failed, "result")} failed`],
    [report.usage_error, "bad", `Error: ${report.usage_error}`],
    [errors, "bad", `${counted(errors, "result")} could not be had`],
    [warned && report.options?.strict, "bad", "Warnings fail with --strict"],
    [!passed, "warn", "Nothing ran"],
    [!report.complete, "warn", "Passed so far"],
    [warned, "warn", "Passed, with warnings"],
    [true, "good", "Passed"],
  ].find(([holds]) => holds);
  return { tone, headline, detail };
}

function capsBanner({ results }) {
  const caps = results.flatMap(({ variant, caps: settings }) => asList(settings).map(cap => `${variant} by ${cap}`));
  return { tone: "warn", headline: "Capped", detail: showList(distinct(caps)) };
}

function reportTitle({ machine, options }, cases) {
  const specs = distinct(cases.map(item => item.spec ?? item.family)).filter(isPresent);
  if (specs.join() === "survey") {
    return `Survey of ${asText(machine?.cpu) || machineName(machine)}`;
  }
  const subject = specs.length > 0 && specs.length <= 3 ? specs.join(", ") : counted(cases.length, "case");
  return `${options?.sweep ? "Edge sweep" : subject} on ${machineName(machine)}`;
}

function reportPage(report, { summary, noise, throughput, totals, bugs, coverage }) {
  const cases = casesOf(report);
  const name = machineName(report.machine);
  const title = reportTitle(report, cases);
  const outcome = reportOutcome(report, cases);
  const caveats = caveatsOf(report.options, coverage, report.results.some(isTimed) ? noise : []);
  const draw = () => [
    pageHeader(title, sentence([machineLine(report.machine, title), showBuild(report.build)]),
      [outcome, capsBanner(report), ...caveats]),
    failuresSection(report, bugs), troubleSections(report),
    throughputSections(throughput), !throughput && summary && summarySection(summary),
    totalsSection(totals), verdictsSection(report),
    rooflineSection(report), sweepsSection(report, cases), casesSection(report, cases),
    accuracySection(report), allowancesSection(report), resultsSection(report), reportSetup(report),
  ];
  return { name, title, outcome, coverage, draw };
}
