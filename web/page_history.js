// The page of `kbench history`: a trend for each case and variant. A point is [commit, ratio, low, high].

const percentOf = ratio => 100 * (ratio - 1);
const showRatio = change => `${showChange(change.ratio)} (${showInterval(change)})`;
const commitTitle = commit =>
  [h("code", commitName(commit)), " ", asList(commit.tags).map(tag => [badge("quiet", tag), " "]), commit.subject];

// Commits are evenly spaced, since a change belongs to a commit and not to a day.
function commitAxis(commits) {
  const last = commits.length - 1;
  const places = distinct([0, 1, 2, 3].map(third => Math.round(third * last / 3)));
  const [from, to] = [commits[0], commits[last]].map(commit => asText(commit.date).slice(0, 10));
  return {
    at: index => index / (last || 1), ticks: places.map(index => [index, commitName(commits[index])]),
    title: `Commits, ${from === to ? `on ${from}` : `from ${from} to ${to}`}`,
  };
}

// A line breaks at a gap, across which nothing was measured.
function trendLines({ points, gaps, variant }) {
  const look = lookOf(variant);
  const edge = (run, part) => run.map(point => [point[0], percentOf(point[part])]);
  return groupBy(points, ([at]) => gaps.filter(gap => gap <= at).length).flatMap(run => [
    { look: `${look}.band`, corners: [...edge(run, 2), ...edge(run, 3).reverse()] }, { look, corners: edge(run, 1) },
  ]);
}

function trendPlot(series, { commits, threshold_percent: threshold, step_percent: least }) {
  const mostMarkedPoints = 40;
  const steps = new Map(series.steps.map(step => [step.at, step]));
  const points = series.points.map(([at, ratio, low, high]) => ({
    x: at, y: percentOf(ratio), look: steps.has(at) ? "step" : lookOf(series.variant),
    bare: series.points.length > mostMarkedPoints && !steps.has(at),
    describe: () => [h("div", commitTitle(commits[at])), facts([["Date", commits[at].date],
      ["Since the start", showRatio({ ratio, low, high })], ["Step", steps.has(at) && showRatio(steps.get(at))]])],
  }));
  const ends = series.points.flatMap(([, , low, high]) => [percentOf(low), percentOf(high)]);
  const label = value => (value ? `${value > 0 ? "+" : "−"}${showRound(Math.abs(value), "%")}` : "0");
  const y = linearAxis(Math.min(smallest(ends), -least), Math.max(largest(ends), least, threshold ?? 0), label,
    "Change in time: up is slower");
  const limit = threshold ? [{ look: "roof.dashed", corners: [[0, threshold], [commits.length - 1, threshold]] }] : [];
  return plot({
    x: commitAxis(commits), y, lines: [...limit, ...trendLines(series)], points,
    labels: limit.map(() => ({ x: 0, y: threshold, text: "threshold", side: "start" })),
  });
}

function trendCard(series, history) {
  const tone = { slower: "bad", unsure: "warn" }[series.verdict] ?? "quiet";
  return h("article.card",
    h("header", h("h3", variantLabel(series.variant), " ", caseTitle(series.name, series.case)),
      badge(tone, showChange(series.drift.ratio))),
    trendPlot(series, history),
    h("p.caption", sentence([`Drift ${showRatio(series.drift)}`, series.creep && `creep ${showRatio(series.creep)}`,
      series.steps.length > 0 && counted(series.steps.length, "step")])));
}

function stepsSection({ series, commits, step_percent: least }) {
  const steps = series.flatMap(of => of.steps.map(step => ({ ...step, of }))).sort((a, b) => b.at - a.at);
  return section("Steps", `Changes of over ${least}% from one recorded commit to the next, the latest first.`, table([
    textColumn("Commit", step => step.at, at => commitTitle(commits[at])),
    { title: "Time", value: step => step.ratio, kind: "number",
      cell: (ratio, step) => [h("div.strong", showChange(ratio)), h("div.small", showInterval(step))] },
    variantColumn(step => step.of.variant), caseColumn(step => step.of.case, step => step.of.name),
    textColumn("Note", step => step.accepted && "accepted"),
  ], steps, { size: 20 }));
}

function historyPage(history) {
  const { commits, series } = history;
  const title = `History of ${counted(commits.length, "commit")}`;
  const tone = { Passed: "good", Failed: "bad" }[history.outcome] ?? "warn";
  const outcome = { tone, headline: history.outcome, detail: history.detail };
  const draw = () => {
    const hasMoved = one => Number(one.steps.length > 0 || Boolean(one.creep) || one.verdict === "slower");
    const worstFirst = [...series].sort((a, b) => hasMoved(b) - hasMoved(a) || b.drift.ratio - a.drift.ratio);
    const pages = paged(worstFirst, 6, shown => h("div.cards.trends", shown.map(one => trendCard(one, history))));
    const filter = { text: one => `${one.name ?? ""} ${one.case}`, facets: [["Variant", one => one.variant]] };
    return [
      pageHeader(title, sentence([counted(history.runs, "recorded run"), ...history.cpus]),
        [outcome, ...history.notes.map(detail => ({ tone: "warn", headline: "Note", detail }))]),
      section("Trends",
        "Each line adds up ratios that were measured within a run, so it holds across runners. The band is a 95% " +
        "interval. A ring is a step, and creep is the drift that no step explains.",
        series.length > 0 && [controlBar(filters(worstFirst, filter, pages.show)), pages.element]),
      stepsSection(history),
    ];
  };
  return { name: title, title, outcome, draw };
}
