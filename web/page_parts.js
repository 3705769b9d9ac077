// What the pages of reports and comparisons share.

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
    ["Inputs", options?.values && "finite values only"],
    ["Only where", showList(options?.where)],
    ["Run under", options?.worker],
    ["Emulated target", options?.target],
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

// Where and how it was measured.

const showList = items => asList(items).map(asText).join(", ");
const machineName = machine => asText(machine?.label) || asText(machine?.cpu) || "an unknown machine";
const showBuild = build =>
  sentence([build?.version && `kbench ${asText(build.version)}`, build?.commit, build?.compiler]);

// It leaves out the name that `heading` ends with.
function machineLine(machine, heading = "") {
  const names = distinct([machine?.label, machine?.cpu].map(asText)).filter(name => !heading.endsWith(name));
  return sentence([...names, machine?.generation, machine?.arch,
    isNumber(machine?.cores) && counted(machine.cores, "core")]);
}

function machineFacts(machine) {
  const caches = [["L1d", machine?.l1d_bytes], ["L2", machine?.l2_bytes], ["L3", machine?.l3_bytes]]
    .filter(([, bytes]) => isPositive(bytes));
  const devices = groupBy(asList(machine?.devices), device => [device.name, device.driver]);
  return [
    ["Label", machine?.label],
    ["CPU", sentence([machine?.cpu, machine?.generation, machine?.arch])],
    ["Cores", sentence([machine?.cores, machine?.all_threads && `"all" is ${asText(machine.all_threads)} threads`])],
    ["Caches", sentence(caches.map(([name, bytes]) => `${name} ${showBytes(bytes)}`))],
    ["Free memory", showBytes(machine?.available_bytes)],
    ["ISAs", showList(machine?.isas)],
    ["Unused ISAs", showList(machine?.unused_isas)],
    ["System", machine?.os],
    ...devices.map(([device]) => ["Device", sentence([device.name, device.type, device.driver])]),
  ];
}

function libraryFacts(libraries) {
  const digits = 12;
  const line = ({ path, build_id: id, hash }) =>
    h("div", h("code", path), " ", set(h("code.id", asText(id ?? hash).slice(0, digits)), { title: id ?? hash }));
  return groupBy(asList(libraries), library => library.provider)
    .map(group => [asText(group[0].provider) || "Library", group.map(line)]);
}

const optionFacts = options =>
  Object.entries(options ?? {}).map(([name, value]) => [name, Array.isArray(value) ? showList(value) : value]);

function factCard(title, rows) {
  const list = facts(rows);
  return list && h("article.card", h("header", h("h3", h("span.name", title))), list);
}

// A line for each value of the keys `down`, and a column for each value of the key `across`.
function limitsCard(title, rows, { down, across, figure }) {
  const headings = distinct(rows.map(across));
  const cell = (line, heading) => h("td.number", showNumber(line.find(row => across(row) === heading)?.[figure]));
  const lines = groupBy(rows, down).map(line => [down(line[0]), headings.map(heading => cell(line, heading))])
    .sort(([a], [b]) => naturalOrder(a, b));
  return rows.length > 0 &&
    h("article.card.limits", h("header", h("h3", h("span.name", title))), matrix("", headings, [[null, lines]]));
}

function limitCards(limits) {
  const threads = row => (isNumber(row.threads) ? counted(row.threads, "thread") : asText(row.threads));
  const peaks = groupBy(asList(limits?.arithmetic), threads).map(rows =>
    limitsCard(`Peak GFLOP/s on ${threads(rows[0])}`, rows,
      { down: row => asText(row.type), across: row => asText(row.isa), figure: "gflops" }));
  return [...peaks, limitsCard("Reading, in GB/s", asList(limits?.bandwidth),
    { down: row => asText(row.level), across: threads, figure: "gbps" })];
}

function setupSection(cards) {
  return section("Setup", null, cards.some(isPresent) && h("div.cards", cards));
}

function reportSetup({ machine, build, libraries, options }) {
  return setupSection([
    factCard("Machine", machineFacts(machine)),
    factCard("Build and options", [["Build", showBuild(build)], ...optionFacts(options)]),
    ...limitCards(machine?.limits), factCard("Libraries", libraryFacts(libraries)),
  ]);
}
