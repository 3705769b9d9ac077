// The page of one report. A page is {name, title, draw()}, where `draw` gives its header and sections.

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

function reportTitle({ machine, options }, cases) {
  const specs = distinct(cases.map(item => item.spec ?? item.family)).filter(isPresent);
  if (specs.join() === "survey") {
    return `Survey of ${asText(machine?.cpu) || machineName(machine)}`;
  }
  const subject = specs.length > 0 && specs.length <= 3 ? specs.join(", ") : counted(cases.length, "case");
  return `${options?.sweep ? "Edge sweep" : subject} on ${machineName(machine)}`;
}

function reportPage(report, { summary, totals, bugs, coverage }) {
  const cases = casesOf(report);
  const name = machineName(report.machine);
  const title = reportTitle(report, cases);
  const outcome = reportOutcome(report, cases);
  const caveats = caveatsOf(report.options, coverage, report.results.some(isTimed) ? summary.noise : []);
  const draw = () => [
    pageHeader(title, sentence([machineLine(report.machine, title), showBuild(report.build)]),
      [outcome, ...caveats]),
    failuresSection(report, bugs), troubleSections(report),
    summarySection(summary), totalsSection(totals), verdictsSection(report),
    rooflineSection(report), sweepsSection(report, cases), casesSection(report, cases),
    accuracySection(report), allowancesSection(report), resultsSection(report), reportSetup(report),
  ];
  return { name, title, outcome, coverage, draw };
}
