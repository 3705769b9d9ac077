// What went wrong, and what makes the numbers doubtful.

const failureKind = failure => failure.kind.replace(/_/g, " ");

function failureBody(failure, example) {
  return [
    h("p", example, failure?.shrunk && [", shrunk to ", caseId(failure.shrunk)]),
    failure?.message && h("p.message", failure.message),
    failure?.repro && copyable(failure.repro),
  ];
}

function failureHeader(variant, failure, what) {
  return h("header",
    h("h3", badge("bad", failure ? failureKind(failure) : "broken"), " ", variantLabel(variant), " ", what),
    failure?.check && h("span.unit", `in the ${failure.check} check`));
}

// The list is drawn when it is opened.
function caseList(results) {
  const details = h("details", h("summary", `All ${counted(results.length, "case")}`));
  const line = ({ of, failure }) => [caseTitle(of.name, of.id), h("div.small", failure.message)];
  const draw = () => details.append(pagedList(results, 20, line));
  details.addEventListener("toggle", draw, { once: true });
  return details;
}

function failureCard({ results, traits }) {
  const example = results.find(result => result.failure.shrunk) ?? results[0];
  const several = results.length > 1;
  return h("article.card.failure",
    failureHeader(example.variant, example.failure, `fails ${counted(results.length, `${example.of.family} case`)}`),
    traits && h("p.traits", traits),
    failureBody(example.failure, [several && "Such as ", caseTitle(example.of.name, example.of.id)]),
    several && caseList(results));
}

const failureCards = (items, draw) =>
  items.length > 0 && paged(items, 20, shown => h("div.stack", shown.map(draw))).element;

function failuresSection(report, bugs) {
  const alike = bugs.map(({ results, traits }) => ({ results: results.map(index => report.results[index]), traits }));
  return section("Failures", "Failures that look like one bug are shown once, with a command that fails the same way.",
    failureCards(alike, failureCard));
}

// Each distinct text once for a family and variant, with the number of its cases.
function remarkList(results, textsOf) {
  const remarks = results.flatMap(result => textsOf(result).map(text => ({ result, text })));
  const alike = groupBy(remarks, ({ result, text }) => [result.of.family, result.variant, text]);
  return pagedList(alike, 10, group => {
    const [{ result, text }] = group;
    return [variantLabel(result.variant), `: ${text} `,
      h("span.faint", group.length > 1 ? `in ${showCount(group.length)} cases, first ` : "in ", caseId(result.of.id))];
  });
}

const subsection = (title, content) => content && [h("h3", title), content];
const sentenceList = texts => pagedList(texts ?? [], 10, text => text);

function troubleSections({ results }) {
  const reasons = wanted => remarkList(results.filter(wanted), result => [result.reason ?? "no reason given"]);
  return [
    section("Errors", "Results that the machine prevented.", reasons(result => result.status === "error")),
    section("Not run", null, reasons(result => result.status === "skip" && result.reason?.startsWith("given up"))),
    section("Warnings", null, remarkList(results, result => result.warnings)),
  ];
}

function allowancesSection({ results }) {
  return section("Allowances", "What variants declared that they need, and the checks then allowed.",
    remarkList(results.filter(result => result.status !== "skip"), result => result.allowances ?? []));
}

function caveatsOf(options, coverage, noise) {
  const warnings = [
    ["Incomplete", coverage.incomplete && `${coverage.incomplete}, and this is what was finished.`],
    ["Mixed", coverage.warning],
    ["Skipped checks", showList(options?.skip_checks)],
    ["Run under", options?.worker],
    ...noise.map(text => ["Noise", text]),
  ].map(([headline, detail]) => ({ tone: "warn", headline, detail }));
  return [...warnings, { tone: "quiet", headline: "Shards", detail: coverage.origin }];
}

// The top of a page. `banners` are {tone, headline, detail}.
function pageHeader(title, subtitle, banners) {
  return h("header.masthead", h("h1", title), h("p.subtitle", subtitle),
    banners.filter(({ detail }) => isPresent(detail)).map(({ tone, headline, detail }) =>
      h(`p.outcome.${tone}`, h("strong", headline), " ", h("span", detail))));
}
